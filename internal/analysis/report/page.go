package report

import (
	"embed"
	"html/template"
	"io"
)

//go:embed page.html page.css
var frame embed.FS

// Page is one self-contained HTML report. Its content security policy forbids every request, so
// styles, scripts and pictures must be inline or data: URLs. page.css lists the shared classes.
type Page struct {
	Title string
	// Lead is the sentence under the title. It may be empty.
	Lead string
	// Body is the source of an html/template, which is run on Data. Besides Funcs, it may call
	// {{template "table" X}} on a Table, and {{template "origin" X}} on an Origin.
	Body  string
	Data  any
	Funcs template.FuncMap
}

// Origin says what a page's result rests on.
type Origin struct {
	// Command has every flag that was given.
	Command string
	// Source says where the figures came from, if not from the command alone, and Notes what was assumed in reading them.
	Source string
	Notes  []string
}

// Render writes the page.
func (p Page) Render(w io.Writer) error {
	page, err := template.New("page.html").Funcs(p.Funcs).Funcs(template.FuncMap{
		"highlighted": func(t Table, row int) bool { return t.Highlight != nil && t.Highlight(row) },
	}).ParseFS(frame, "page.html", "page.css")
	if err != nil {
		return err
	}
	if _, err := page.New("body").Parse(p.Body); err != nil {
		return err
	}
	return page.Execute(w, p)
}
