package report

import (
	_ "embed"
	"html/template"
	"io"
	"strings"

	"github.com/caucus/caucus/internal/analysis/paper"
)

//go:embed study.html
var studyBody string

// HTML writes the paper's figures, with absolute error beside each, and the verdict on its claims.
func (s Study) HTML(w io.Writer) error {
	return Page{
		Title: "How elections stand up to failed links",
		Lead:  s.summary(),
		Body:  studyBody,
		Data:  map[string]any{"Parts": s.parts(), "Origin": s.Origin, "Split": s.splitWarning()},
		Funcs: template.FuncMap{
			"label": paper.Label,
			"cases": studyCases,
			"line":  lineClass,
			"drawn": drawnStrategies,
			"slug":  func(words string) string { return strings.ToLower(strings.ReplaceAll(words, " ", "-")) },

			"split":  func(figure paper.Figure) string { return splitShare(figure.Worst()[0]) },
			"charts": studyCharts,
			"steady": func() int { return paper.SteadyWithin },
		},
	}.Render(w)
}
