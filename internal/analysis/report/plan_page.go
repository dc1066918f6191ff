package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"
)

var (
	//go:embed plan.html
	planBody string
	//go:embed plan.js
	planScript string
)

// mostRowsOpen keeps a long ranking from slowing the page: a browser lays out no folded row.
const mostRowsOpen = 250

// HTML writes the plan as one self-contained page.
func (p Plan) HTML(w io.Writer) error {
	heat, err := p.heatMap()
	if err != nil {
		return err
	}
	book, err := p.figureBook(heat.Inferred)
	if err != nil {
		return err
	}
	open := p.table()
	folded := Table{Header: open.Header, TextColumns: open.TextColumns}
	if len(open.Rows) > mostRowsOpen {
		open.Rows, folded.Rows = open.Rows[:mostRowsOpen], open.Rows[mostRowsOpen:]
	}
	title := p.Leader().Name + " should lead"
	if strings.Trim(p.Leader().Name, "0123456789") == "" {
		title = "Site " + title
	}
	among := english.Plural(len(p.Members), "site", "")
	if len(p.Near) == 0 && len(p.Members) < p.Network.Len() {
		among = fmt.Sprintf("%d of the %d sites", len(p.Members), p.Network.Len())
	}
	return Page{
		Title: title,
		Lead:  fmt.Sprintf("Chosen among %s by %s.", among, p.method()),
		Body:  planBody,
		Data: map[string]any{
			"Stats": p.stats(), "Facts": p.facts(), "Near": len(p.Near) > 0, "Heat": heat, "Open": open, "Folded": folded,
			"Origin": p.Origin, "Book": book, "Script": template.JS(planScript),
		},
	}.Render(w)
}

type planStat struct{ Figure, Caption string }

func (p Plan) stats() []planStat {
	stats := []planStat{{p.mean(p.Leader()), "mean round trip to the leader"}}
	if saved := p.savedPercent(); p.hasSaving() && saved >= 0 {
		stats = append(stats, planStat{fmt.Sprintf("%.0f%%", saved), "less than a random leader's"})
	} else if p.hasSaving() {
		stats = append(stats, planStat{fmt.Sprintf("%.0f%%", -saved), "more than a random leader's"})
	}
	return append(stats, planStat{p.quorum(p.Leader()), "to hear from a majority"})
}
