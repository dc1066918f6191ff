//go:build linux

package results

import (
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	grid "charm.land/lipgloss/v2/table"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// checks names the section about the run itself.
const checks = "checks"

type table struct {
	title  string
	header []string
	rows   [][]string
}

// Print writes every part's tables, as Markdown that also reads well in a terminal.
func (r Run) Print(w io.Writer) error {
	var text strings.Builder
	for _, part := range r.Parts {
		fmt.Fprintf(&text, "## %s\n\n%s", part.Name, r.section(part))
	}
	_, err := fmt.Fprintf(w, "%s## %s\n\n%s", &text, checks, r.checks().markdown())
	return err
}

// Rewrite puts each part's tables between the lines <!-- NAME --> and <!-- end --> of a page.
// It leaves those of a part that has no results.
func (r Run) Rewrite(page string) string {
	replace := func(name, text string) {
		page = regexp.MustCompile(`(?s)<!-- `+regexp.QuoteMeta(name)+` -->\n.*?<!-- end -->`).
			ReplaceAllLiteralString(page, "<!-- "+name+" -->\n\n"+text+"<!-- end -->")
	}
	for _, part := range r.Parts {
		replace(part.Name, r.section(part))
	}
	replace(checks, r.checks().markdown())
	return page
}

func (r Run) section(part Part) (text string) {
	var tables []table
	switch trials := r.samples(part.Name); part.Name {
	case CurvePart:
		tables = []table{r.curveTable()}
	case FailoverPart:
		tables = trialTables(append(r.failovers(), trials.in(Partition, Noise, Idle)...))
	default:
		tables = append(trialTables(trials), figureTables(part.Records)...)
	}
	for _, t := range tables {
		text += t.markdown()
	}
	for _, record := range part.Records {
		if record.Skipped != "" {
			text += "Skipped: " + record.Skipped + ".\n\n"
		} else if record.Failed != "" {
			text += "No measurement: " + strings.ReplaceAll(record.Failed, "\n", "; ") + ".\n\n"
		}
	}
	return text
}

func (r Run) checks() table {
	t := table{title: "The run itself", header: []string{"", "date", "machine", "seconds", "packets over 5 ms late", "trials in which a token fell"}}
	for _, part := range r.Parts {
		trials := r.samples(part.Name)
		t.rows = append(t.rows, []string{
			part.Name, part.Date.Format("2 Jan 2006"), part.Machine, fmt.Sprintf("%.0f", part.Took.Seconds()), latePackets(trials), share(TokensFell)(trials),
		})
	}
	return t
}

// figureTables gives each cell the median of its figures. All is in the order first reported.
func figureTables(records []Record) (tables []table) {
	var figures []Figure
	cells := map[Figure]values{} // by the figure less its value
	for _, record := range records {
		if f := record.Figure; f != nil {
			key := Figure{Table: f.Table, Row: f.Row, Column: f.Column}
			figures, cells[key] = append(figures, key), slices.Sorted(slices.Values(append(cells[key], f.Value)))
		}
	}
	for _, title := range labels(figures, func(f Figure) string { return f.Table }) {
		own := slices.DeleteFunc(slices.Clone(figures), func(f Figure) bool { return f.Table != title })
		rows, columns := labels(own, func(f Figure) string { return f.Row }), labels(own, func(f Figure) string { return f.Column })
		at := func(row int, column string) values {
			return cells[Figure{Table: title, Row: rows[row], Column: column}]
		}
		t := table{title: title, header: append([]string{""}, columns...)}
		for i, label := range rows {
			t.rows = append(t.rows, []string{label})
			for _, column := range columns {
				t.rows[i] = append(t.rows[i], at(i, column).cell())
			}
		}
		t.addRatio(at)
		tables = append(tables, t)
	}
	return tables
}

func (v values) cell() string {
	if len(v) == 0 {
		return noFigure
	}
	return Number(v.median())
}

// Number writes a value with commas between the thousands, and a small one to three significant digits.
func Number(value float64) string {
	decimals := 0
	if value != math.Trunc(value) {
		decimals = max(0, 2-int(math.Floor(math.Log10(math.Abs(value)))))
	}
	return message.NewPrinter(language.English).Sprintf(fmt.Sprintf("%%.%df", decimals), value)
}

func isCaucus(system string) bool { return strings.HasPrefix(system, "caucus") }

// addRatio sets the first column beside the last, if those are Caucus's and a peer's.
func (t *table) addRatio(at func(row int, column string) values) {
	if len(t.rows) == 0 || !isCaucus(t.header[1]) || isCaucus(t.header[len(t.header)-1]) {
		return
	}
	first, last := t.header[1], t.header[len(t.header)-1]
	t.header = append(t.header, "first ÷ last")
	for i := range t.rows {
		cell := noFigure
		if ours, theirs := at(i, first), at(i, last); len(ours) > 0 && len(theirs) > 0 && theirs.median() > 0 {
			cell = fmt.Sprintf("%.2f", ours.median()/theirs.median())
		}
		t.rows[i] = append(t.rows[i], cell)
	}
}

func (t table) markdown() string {
	if len(t.rows) == 0 {
		return ""
	}
	cells := grid.New().Headers(t.header...).Rows(t.rows...).Border(lipgloss.MarkdownBorder()).BorderTop(false).BorderBottom(false).
		StyleFunc(func(_, column int) lipgloss.Style {
			if column == 0 {
				return lipgloss.NewStyle().Padding(0, 1)
			}
			return lipgloss.NewStyle().Padding(0, 1).Align(lipgloss.Right)
		})
	return fmt.Sprintf("**%s**\n\n%s\n\n", t.title, cells)
}
