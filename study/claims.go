package study

import (
	"math"

	"github.com/caucus/caucus/vote"
)

// Figure is the cells of one timing on one kind of network, as each of the paper's nine figures is.
type Figure struct {
	Timing  Timing
	Nodes   int
	Connect float64
	// Rates holds, for each failure rate from the baseline up, every strategy's cell.
	Rates [][]Cell
}

// Figures groups cells that are in the order of [Grid.Run].
func Figures(cells []Cell) []Figure {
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

// Worst returns the cells at the highest failure rate.
func (f Figure) Worst() []Cell { return f.Rates[len(f.Rates)-1] }

// Claim is something that the paper says, and how often a run agrees. A case is Undecided if sampling
// error could explain it either way, or if a measure is undefined.
type Claim struct {
	Statement string
	// Test says what counts as agreement, in each case.
	Test                    string
	For, Against, Undecided int
}

// Verdict sums up the cases in a few words.
func (c Claim) Verdict() string {
	switch {
	case c.For+c.Against+c.Undecided == 0:
		return "Not tested"
	case c.For+c.Against == 0:
		return "Undecided"
	case c.For == 0:
		return "Not borne out"
	case c.Against+c.Undecided == 0:
		return "Borne out"
	case c.For > c.Against+c.Undecided:
		return "Mostly borne out"
	}
	return "Partly borne out"
}

const (
	// risesFrom is the failure rate, in percent, from which the paper sees P and B get worse.
	risesFrom = 20
	// steadyWithin is how many points an error may move and still count as unmoved.
	steadyWithin = 0.5
)

// Claims tests the paper's prose against the figures of one timing. It needs plu-app and Borda.
func Claims(figures []Figure) []Claim {
	better := Claim{Statement: "Round trips elect better leaders than one-way delays.",
		Test: "at each failure rate, B2 has less error than B, and P2 less than P"}
	steady := Claim{Statement: "B2 holds steady as links fail.",
		Test: "at each figure's highest failure rate, B2's error is within half a point of its baseline"}
	robust := Claim{Statement: "B2 is more robust than P and B.",
		Test: "at each figure's highest failure rate, B2's robustness by error is nearer 0 than P's and B's"}
	rises := Claim{Statement: "P and B get worse once a fifth of the links fail.",
		Test: "at each failure rate of 20% or more, both have more error than at their baseline"}
	for _, figure := range figures {
		base, found := contendersIn(figure.Rates[0])
		if !found {
			continue
		}
		var now contenders
		for _, rate := range figure.Rates {
			now, _ = contendersIn(rate)
			better.weigh(less{now.b2.Error, now.b.Error}, less{now.p2.Error, now.p.Error})
			if now.b.Fail >= risesFrom {
				rises.weigh(less{base.p.Error, now.p.Error}, less{base.b.Error, now.b.Error})
			}
		}
		if now.b.Fail > 0 {
			moved := Estimate{now.b2.Error.Value - base.b2.Error.Value, math.Hypot(now.b2.Error.Margin, base.b2.Error.Margin)}
			steady.weigh(less{moved.magnitude(), Estimate{Value: steadyWithin}})
			b2 := now.b2.RobustnessError.magnitude()
			robust.weigh(less{b2, now.p.RobustnessError.magnitude()}, less{b2, now.b.RobustnessError.magnitude()})
		}
	}
	return []Claim{better, steady, robust, rises}
}

// contenders is the paper's four voting strategies at one failure rate.
type contenders struct{ p, p2, b, b2 Cell }

func contendersIn(rate []Cell) (c contenders, found bool) {
	wanted := map[Strategy]*Cell{
		{vote.PluApp, vote.OneWay}: &c.p, {vote.PluApp, vote.RoundTrip}: &c.p2,
		{vote.Borda, vote.OneWay}: &c.b, {vote.Borda, vote.RoundTrip}: &c.b2,
	}
	for _, cell := range rate {
		if place := wanted[cell.Strategy]; place != nil {
			*place = cell
			delete(wanted, cell.Strategy)
		}
	}
	return c, len(wanted) == 0
}

// less asserts that one figure is below another.
type less struct{ lower, higher Estimate }

// weigh counts one case, which holds if all its assertions do.
func (c *Claim) weigh(assertions ...less) {
	holds := true
	for _, a := range assertions {
		if a.higher.below(a.lower) {
			c.Against++
			return
		}
		holds = holds && a.lower.below(a.higher)
	}
	if holds {
		c.For++
	} else {
		c.Undecided++
	}
}

// below reports whether e is less than another by more than chance would explain.
func (e Estimate) below(other Estimate) bool {
	return other.Value-e.Value > math.Hypot(e.Margin, other.Margin)
}

func (e Estimate) magnitude() Estimate { return Estimate{math.Abs(e.Value), e.Margin} }
