package paper

import (
	"math"

	"github.com/caucus/caucus/study"
	"github.com/caucus/caucus/vote"
)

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
			moved := study.Estimate{Value: now.b2.Error.Value - base.b2.Error.Value, Margin: math.Hypot(now.b2.Error.Margin, base.b2.Error.Margin)}
			steady.weigh(less{magnitude(moved), study.Estimate{Value: steadyWithin}})
			b2 := magnitude(now.b2.RobustnessError)
			robust.weigh(less{b2, magnitude(now.p.RobustnessError)}, less{b2, magnitude(now.b.RobustnessError)})
		}
	}
	return []Claim{better, steady, robust, rises}
}

// contenders is the paper's four voting strategies at one failure rate.
type contenders struct{ p, p2, b, b2 study.Cell }

func contendersIn(rate []study.Cell) (c contenders, found bool) {
	wanted := map[study.Strategy]*study.Cell{
		{Rule: vote.PluApp, Preference: vote.OneWay}: &c.p, {Rule: vote.PluApp, Preference: vote.RoundTrip}: &c.p2,
		{Rule: vote.Borda, Preference: vote.OneWay}: &c.b, {Rule: vote.Borda, Preference: vote.RoundTrip}: &c.b2,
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
type less struct{ lower, higher study.Estimate }

// weigh counts one case, which holds if all its assertions do.
func (c *Claim) weigh(assertions ...less) {
	holds := true
	for _, a := range assertions {
		if below(a.higher, a.lower) {
			c.Against++
			return
		}
		holds = holds && below(a.lower, a.higher)
	}
	if holds {
		c.For++
	} else {
		c.Undecided++
	}
}

// below reports whether e is less than another by more than chance would explain.
func below(e, other study.Estimate) bool {
	return other.Value-e.Value > math.Hypot(e.Margin, other.Margin)
}

func magnitude(e study.Estimate) study.Estimate {
	return study.Estimate{Value: math.Abs(e.Value), Margin: e.Margin}
}
