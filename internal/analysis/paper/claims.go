package paper

import (
	"fmt"
	"math"
	"slices"

	"github.com/caucus/caucus/study"
	"github.com/caucus/caucus/vote"
)

// Claim is something that the paper says, and how often a run agrees. Each is judged on the figures that
// one of the charts draws, and a case is Undecided if sampling error could explain it either way.
type Claim struct {
	Statement string
	// Test says what counts as agreement, in each case.
	Test                    string
	For, Against, Undecided int
	// Inapplicable counts the cases that could not go either way, and Reason says why.
	Inapplicable int
	Reason       string
	// Evidence quotes the figures that bear most on the verdict. It may be empty.
	Evidence string
}

// Verdict sums up the cases in a few words.
func (c Claim) Verdict() string {
	switch {
	case c.For+c.Against+c.Undecided+c.Inapplicable == 0:
		return "Not tested"
	case c.For+c.Against+c.Undecided == 0:
		return "Does not apply"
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
	// SteadyWithin is how far, in percent, an error may move and still count as steady. To get worse it must
	// rise by more, so no curve can do both.
	SteadyWithin = 25
	// risesFrom is the failure rate, in percent, from which the paper sees P and B get worse.
	risesFrom = 20
)

// Claims tests the paper's prose against the figures of one timing. It needs plu-app and Borda.
// Pings says that the network was given as round trips.
func Claims(figures []Figure, pings bool) []Claim {
	var all []curves
	for _, figure := range figures {
		if c, found := curvesOf(figure); found {
			c.pings = pings
			all = append(all, c)
		}
	}
	return []Claim{electsBetter(all), holdsSteady(all), isMoreRobust(all), getWorse(all)}
}

func electsBetter(all []curves) Claim {
	claim := Claim{Statement: "Round trips elect better leaders than one-way delays.",
		Test: "in the chart of relative error, B2 is below B and P2 below P, at each failure rate"}
	for _, c := range all {
		for i := range c.b {
			if reason := c.incomparable(); reason != "" {
				claim.excuse(reason)
			} else {
				claim.weigh(less{c.b2[i].Error, c.b[i].Error}, less{c.p2[i].Error, c.p[i].Error})
			}
		}
	}
	return claim
}

func holdsSteady(all []curves) Claim {
	claim := Claim{Statement: "B2 holds steady as links fail.",
		Test: fmt.Sprintf("in each chart of robustness, B2's whole line stays within ±%d%%", SteadyWithin)}
	var drawn []study.Cell
	for _, c := range all {
		if len(c.b2) == 1 {
			continue
		}
		if last := c.b2[len(c.b2)-1]; claim.excuseUndefined(c.b2) {
			claim.Evidence = fmt.Sprintf("B2's error goes from 0 to %.2f%% at %v%% failures.", last.Error.Value, last.Fail)
			continue
		}
		var within []less
		for _, cell := range c.b2[1:] {
			within, drawn = append(within, less{magnitude(cell.RobustnessError), study.Estimate{Value: SteadyWithin}}), append(drawn, cell)
		}
		claim.weigh(within...)
	}
	if len(drawn) > 0 {
		claim.Evidence = "B2's error changes by " + span(drawn) + "."
	}
	return claim
}

func isMoreRobust(all []curves) Claim {
	claim := Claim{Statement: "B2 is more robust than P and B.",
		Test: "in each chart of robustness, B2's line ends nearer 0 than P's and B's"}
	for _, c := range all {
		end := func(curve []study.Cell) study.Estimate { return magnitude(curve[len(curve)-1].RobustnessError) }
		switch {
		case len(c.b2) == 1:
		case c.incomparable() != "":
			claim.excuse(c.incomparable())
		case !claim.excuseUndefined(c.b2, c.p, c.b):
			claim.weigh(less{end(c.b2), end(c.p)}, less{end(c.b2), end(c.b)})
		}
	}
	return claim
}

func getWorse(all []curves) Claim {
	claim := Claim{Statement: "P and B get worse once a fifth of the links fail.",
		Test: fmt.Sprintf("in the chart of robustness, both are above +%d%% at each failure rate of %d%% or more", SteadyWithin, risesFrom)}
	var p, b []study.Cell
	steady := study.Estimate{Value: SteadyWithin}
	for _, c := range all {
		for i := range c.b {
			if c.b[i].Fail >= risesFrom && !claim.excuseUndefined(c.p, c.b) {
				claim.weigh(less{steady, c.p[i].RobustnessError}, less{steady, c.b[i].RobustnessError})
				p, b = append(p, c.p[i]), append(b, c.b[i])
			}
		}
	}
	if len(p) > 0 {
		claim.Evidence = fmt.Sprintf("P's error changes by %s, and B's by %s.", span(p), span(b))
	}
	return claim
}

// span writes the range of some cells' robustness by error.
func span(cells []study.Cell) string {
	low, high := math.Inf(1), math.Inf(-1)
	for _, cell := range cells {
		change := math.Round(cell.RobustnessError.Value) + 0 // which is never a negative zero
		low, high = min(low, change), max(high, change)
	}
	if low == high {
		return fmt.Sprintf("%+.0f%%", low)
	}
	return fmt.Sprintf("%+.0f%% to %+.0f%%", low, high)
}

// curves is the paper's four voting strategies in one figure, each at every failure rate from 0 up.
type curves struct {
	p, p2, b, b2 []study.Cell
	pings        bool
}

func curvesOf(f Figure) (c curves, found bool) {
	c.p, c.p2 = f.Curve(study.Strategy{Rule: vote.PluApp, Preference: vote.OneWay}), f.Curve(study.Strategy{Rule: vote.PluApp, Preference: vote.RoundTrip})
	c.b, c.b2 = f.Curve(study.Strategy{Rule: vote.Borda, Preference: vote.OneWay}), f.Curve(study.Strategy{Rule: vote.Borda, Preference: vote.RoundTrip})
	return c, c.p != nil && c.b != nil
}

// incomparable says why one-way ballots cannot be set against round-trip ones, if they cannot.
func (c curves) incomparable() string {
	same := func(a, b study.Cell) bool { return a.Error == b.Error } // never after one trial, whose margin is NaN
	switch {
	case c.pings:
		return "Pings are round trips, so this network has no one-way delays for B and P to rank by."
	case slices.EqualFunc(c.b, c.b2, same) && slices.EqualFunc(c.p, c.p2, same):
		return "B is B2 and P is P2 here, as whenever every link is as fast both ways."
	}
	return ""
}

// excuseUndefined counts a case as inapplicable if the chart of robustness lacks one of its lines, and reports whether it did.
func (c *Claim) excuseUndefined(needed ...[]study.Cell) bool {
	for _, curve := range needed {
		if baseline := curve[0]; baseline.Error.Value == 0 {
			c.excuse("The paper's measure divides by the error with no failures, which is 0 here for " + Label(baseline.Strategy) + ".")
			return true
		}
	}
	return false
}

func (c *Claim) excuse(reason string) { c.Inapplicable, c.Reason = c.Inapplicable+1, reason }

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

// below is the one test of significance: whether the 95% interval of the difference lies wholly to one side of 0.
func below(e, other study.Estimate) bool {
	return other.Value-e.Value > math.Hypot(e.Margin, other.Margin)
}

func magnitude(e study.Estimate) study.Estimate {
	return study.Estimate{Value: math.Abs(e.Value), Margin: e.Margin}
}
