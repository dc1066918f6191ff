// Package paper sets a run of the study beside Chin, Choi and Lee (1994): their figures, their labels
// and their claims.
package paper

import (
	"slices"

	"github.com/caucus/caucus/study"
	"github.com/caucus/caucus/vote"
)

// Figure is the cells of one timing on one kind of network, as each of the paper's nine figures is.
type Figure struct {
	Timing  study.Timing
	Nodes   int
	Connect float64
	// Rates holds, for each failure rate from the baseline up, every strategy's cell.
	Rates [][]study.Cell
}

// Figures groups cells that are in the order of [study.Grid.Run].
func Figures(cells []study.Cell) []Figure {
	var figures []Figure
	for i, cell := range cells {
		previous := cells[max(i-1, 0)]
		fresh := i == 0 || cell.Timing != previous.Timing || cell.Nodes != previous.Nodes || cell.Connect != previous.Connect
		if fresh {
			figures = append(figures, Figure{Timing: cell.Timing, Nodes: cell.Nodes, Connect: cell.Connect})
		}
		figure := &figures[len(figures)-1]
		if fresh || cell.Fail != previous.Fail {
			figure.Rates = append(figure.Rates, nil)
		}
		rate := &figure.Rates[len(figure.Rates)-1]
		*rate = append(*rate, cell)
	}
	return figures
}

// Curve returns one strategy's cell at each failure rate, or nil if it did not run.
func (f Figure) Curve(strategy study.Strategy) (curve []study.Cell) {
	for _, cell := range slices.Concat(f.Rates...) {
		if cell.Strategy == strategy {
			curve = append(curve, cell)
		}
	}
	return curve
}

// Worst returns the cells at the highest failure rate.
func (f Figure) Worst() []study.Cell { return f.Rates[len(f.Rates)-1] }

// Label returns the paper's name for a strategy, extended to plurality. Others keep their own.
func Label(s study.Strategy) string {
	label := map[vote.Rule]string{vote.Borda: "B", vote.PluApp: "P", vote.Plurality: "Pl", vote.Random: "R"}[s.Rule]
	switch {
	case label == "":
		return s.String()
	case s.Rule.HasBallots() && s.Preference == vote.RoundTrip:
		return label + "2"
	}
	return label
}
