package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/caucus/caucus/internal/analysis/paper"
	"github.com/caucus/caucus/study"
)

// Study is a finished run of the link-failure study.
type Study struct {
	Cells []study.Cell
	Seed  uint64
	// Network is the file of the user's network. It is empty for random ones.
	Network string
	// Pings says that its figures are round trips.
	Pings  bool
	Origin Origin
}

// studyPart is all that one timing showed.
type studyPart struct {
	Timing  study.Timing
	Figures []paper.Figure
	pings   bool
}

func (s Study) parts() (parts []studyPart) {
	for _, figure := range paper.Figures(s.Cells) {
		if len(parts) == 0 || parts[len(parts)-1].Timing != figure.Timing {
			parts = append(parts, studyPart{Timing: figure.Timing, pings: s.Pings})
		}
		last := &parts[len(parts)-1]
		last.Figures = append(last.Figures, figure)
	}
	return parts
}

func (s Study) summary() string {
	networks := "random networks"
	if s.Network != "" {
		networks = fmt.Sprintf("the %d sites of %q", s.Cells[0].Nodes, filepath.Base(s.Network))
	}
	return fmt.Sprintf("Link failures on %s: %s a cell, from seed %d.", networks, english.Plural(s.Cells[0].Trials, "trial", ""), s.Seed)
}

// splitWarning tells the reader if the figures leave out many of the networks that were drawn.
func (s Study) splitWarning() string {
	const notable = 0.1
	worst := slices.MaxFunc(s.Cells, func(a, b study.Cell) int { return cmp.Compare(a.Split, b.Split) })
	if worst.Split < notable {
		return ""
	}
	where := ""
	if s.Network == "" {
		where = fmt.Sprintf(" of %d nodes with %v%% of pairs linked", worst.Nodes, worst.Connect)
	}
	return fmt.Sprintf("At %v%% failures, %s of the networks%s were split, and drawn again. Every figure and verdict describes only those that stayed connected.",
		worst.Fail, splitShare(worst), where)
}

func splitShare(cell study.Cell) string { return fmt.Sprintf("%.1f%%", 100*cell.Split) }

// Print writes the study for a person: errors, robustness and the paper's claims, for each timing.
func (s Study) Print(w io.Writer) error {
	fmt.Fprintln(w, s.summary())
	for _, part := range s.parts() {
		fmt.Fprintf(w, "\nTiming %s: %s\n\n", part.Timing, part.Meaning())
		fmt.Fprintf(w, "Relative error, %%: 0 is the best leader and 100 the worst.%s\n", part.margin())
		for _, strategy := range part.Strategies() {
			if label := paper.Label(strategy); label != strategy.String() {
				fmt.Fprintf(w, "  %-4s%s\n", label, strategy)
			}
		}
		fmt.Fprint(w, "Split is the share of connected networks that the failures cut in pieces.\n\n")
		if err := part.Errors().Print(w); err != nil {
			return err
		}
		fmt.Fprintf(w, "\nAt %v%% failures, with 95%% margins. The changes since no failures are the\npaper's two robustness measures; P(best) is the chance of electing the best leader.\n\n", part.HighestFail())
		if err := part.Robustness().Print(w); err != nil {
			return err
		}
		fmt.Fprint(w, "\nThe paper's claims:\n")
		for _, claim := range part.Claims() {
			fmt.Fprintf(w, "  %-17s %s\n%20s%s\n", claim.Verdict()+":", claim.Statement, "", studyCases(claim))
			if claim.Evidence != "" {
				fmt.Fprintf(w, "%20s%s\n", "", claim.Evidence)
			}
		}
	}
	if warning := s.splitWarning(); warning != "" {
		fmt.Fprintf(w, "\n%s\n", strings.Replace(warning, ". ", ".\n", 1))
	}
	return nil
}

func (p studyPart) Meaning() string {
	return map[study.Timing]string{
		study.Lasting: "links fail before the vote, and stay down.",
		study.Passing: "links are down for the vote, then heal.",
		study.Later:   "links fail after the vote.",
	}[p.Timing]
}

func (p studyPart) Claims() []paper.Claim { return paper.Claims(p.Figures, p.pings) }

func (p studyPart) HighestFail() float64 { return p.Figures[0].Worst()[0].Fail }

func (p studyPart) Strategies() []study.Strategy { return strategiesOf(p.Figures[0]) }

func strategiesOf(figure paper.Figure) (strategies []study.Strategy) {
	for _, cell := range figure.Worst() {
		strategies = append(strategies, cell.Strategy)
	}
	return strategies
}

func (p studyPart) margin() string {
	var widest float64
	for _, figure := range p.Figures {
		for _, cell := range slices.Concat(figure.Rates...) {
			widest = max(widest, cell.Error.Margin)
		}
	}
	if math.IsNaN(widest) {
		return ""
	}
	return fmt.Sprintf(" Widest 95%% margin: ±%.2f.", widest)
}

// Errors has a row for each network and failure rate, and a column for each strategy.
func (p studyPart) Errors() Table {
	table := Table{Header: []string{"Nodes", "Connect", "Fail", "Split"}}
	for _, strategy := range p.Strategies() {
		table.Header = append(table.Header, paper.Label(strategy))
	}
	for _, figure := range p.Figures {
		for _, rate := range figure.Rates {
			row := []string{fmt.Sprint(figure.Nodes), fmt.Sprint(figure.Connect, "%"), fmt.Sprint(rate[0].Fail, "%"),
				splitShare(rate[0])}
			for _, cell := range rate {
				row = append(row, fmt.Sprintf("%.2f", cell.Error.Value))
			}
			table.Rows = append(table.Rows, row)
		}
	}
	return table
}

// Robustness has a row for each network and strategy, at the highest failure rate, and stresses the least error.
func (p studyPart) Robustness() Table {
	table := Table{Header: []string{"Network", "Rule", "Error %", "P(best)", "Error change %", "P(best) change"}, TextColumns: 2}
	var least []bool
	for _, figure := range p.Figures {
		best := slices.MinFunc(figure.Worst(), func(a, b study.Cell) int { return cmp.Compare(a.Error.Value, b.Error.Value) })
		for _, cell := range figure.Worst() {
			least = append(least, cell.Error.Value == best.Error.Value)
			table.Rows = append(table.Rows, []string{
				fmt.Sprintf("%d at %v%%", cell.Nodes, cell.Connect), paper.Label(cell.Strategy),
				withMargin(cell.Error, "", 2), fmt.Sprintf("%.3f", cell.Optimal.Value),
				withMargin(cell.RobustnessError, "+", 1), withMargin(cell.RobustnessOptimal, "+", 3),
			})
		}
	}
	table.Highlight = func(row int) bool { return least[row] }
	return table
}

func withMargin(e study.Estimate, sign string, decimals int) string {
	if math.IsNaN(e.Value) {
		return "undefined"
	}
	text := fmt.Sprintf("%"+sign+".*f ±%.*f", decimals, rounded(e.Value, decimals), decimals, e.Margin)
	return strings.TrimSuffix(text, " ±NaN")
}

func studyCases(c paper.Claim) string {
	cases := fmt.Sprintf("Cases: %d for, %d against, %d undecided", c.For, c.Against, c.Undecided)
	switch {
	case c.For+c.Against+c.Undecided == 0:
		return cmp.Or(c.Reason, "This grid lacks the rules or failure rates for it.")
	case c.Inapplicable > 0:
		return fmt.Sprintf("%s, and %d to which it does not apply. %s", cases, c.Inapplicable, c.Reason)
	}
	return cases + "."
}
