package report

import (
	_ "embed"
	"fmt"
	"io"
	"strings"
)

//go:embed plan.html
var planBody string

// mostRowsOpen keeps a long ranking from slowing the page: a browser lays out no folded row.
const mostRowsOpen = 250

// HTML writes the plan as one self-contained page.
func (p Plan) HTML(w io.Writer) error {
	heat, err := p.heatMap()
	if err != nil {
		return err
	}
	open := p.table()
	folded := Table{Header: open.Header, TextColumns: open.TextColumns}
	if len(open.Rows) > mostRowsOpen {
		open.Rows, folded.Rows = open.Rows[:mostRowsOpen], open.Rows[mostRowsOpen:]
	}
	type stat struct{ Figure, Caption string }
	saved := stat{fmt.Sprintf("%.0f%%", p.savedPercent()), "less than a random leader's"}
	if p.savedPercent() < 0 {
		saved = stat{fmt.Sprintf("%.0f%%", -p.savedPercent()), "more than a random leader's"}
	}
	title := p.Leader().Name + " should lead"
	if strings.Trim(p.Leader().Name, "0123456789") == "" {
		title = "Site " + title
	}
	return Page{
		Title: title,
		Lead:  fmt.Sprintf("Chosen among %d sites by %s.", p.Delays.Len(), p.method()),
		Body:  planBody,
		Data: map[string]any{
			"Stats": []stat{
				{p.ms(p.Leader().MeanRoundTrip), "mean round trip to the leader"}, saved,
				{p.ms(p.Leader().QuorumRoundTrip), "to hear from a majority"},
			},
			"Facts": p.facts(), "Heat": heat, "Open": open, "Folded": folded, "Source": p.Source, "Notes": p.Notes,
		},
	}.Render(w)
}
