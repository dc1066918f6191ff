package paper_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/caucus/caucus/internal/analysis/paper"
	"github.com/caucus/caucus/study"
	"github.com/caucus/caucus/vote"
)

func TestClaimsFollowTheRun(t *testing.T) {
	for name, test := range map[string]struct {
		adjust func(*study.Grid)
		want   string
	}{
		"lasting":     {func(*study.Grid) {}, "[Borne out Borne out Borne out Not borne out]"},
		"later":       {func(g *study.Grid) { g.Timings = []study.Timing{study.Later} }, "[Borne out Not borne out Not borne out Borne out]"},
		"no failures": {func(g *study.Grid) { g.Fail = []float64{0} }, "[Borne out Not tested Not tested Not tested]"},
		"one trial":   {func(g *study.Grid) { g.Trials = 1 }, "[Undecided Undecided Undecided Undecided]"},
		"no plu-app":  {func(g *study.Grid) { g.Rules = []vote.Rule{vote.Borda} }, "[Not tested Not tested Not tested Not tested]"},
	} {
		grid := study.Paper()
		grid.Nodes, grid.Connect, grid.Fail, grid.Trials = []int{6}, []float64{60}, []float64{30}, 30_000
		test.adjust(&grid)
		cells, err := grid.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		var verdicts []string
		for _, claim := range paper.Claims(paper.Figures(cells), false) {
			verdicts = append(verdicts, claim.Verdict())
		}
		if got := fmt.Sprint(verdicts); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

// One trial has no margin, and often no error.
func TestEvidenceLeavesOutUndefinedLines(t *testing.T) {
	grid := study.Paper()
	grid.Trials = 1
	cells, err := grid.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, claim := range paper.Claims(paper.Figures(cells), false) {
		if strings.Contains(claim.Evidence, "NaN") {
			t.Errorf("%s %s", claim.Statement, claim.Evidence)
		}
	}
}

// figure has the paper's four curves: each goes from its baseline to so many times that.
func figure(baseline float64, factors map[string]float64) []paper.Figure {
	var cells []study.Cell
	for _, fail := range []float64{0, 10, 30} {
		for _, s := range []study.Strategy{{Rule: vote.PluApp, Preference: vote.OneWay}, {Rule: vote.Borda, Preference: vote.OneWay}, {Rule: vote.PluApp}, {Rule: vote.Borda}} {
			factor := cmp.Or(factors[fmt.Sprint(paper.Label(s), " at ", fail)], 1)
			cells = append(cells, study.Cell{Fail: fail, Strategy: s, Error: study.Estimate{Value: baseline * factor, Margin: baseline / 100},
				RobustnessError: study.Estimate{Value: 100 * (factor - 1), Margin: 2}})
		}
	}
	return paper.Figures(cells)
}

func TestVerdictsFollowTheLinesThatAreDrawn(t *testing.T) {
	const na = "Does not apply"
	for name, test := range map[string]struct {
		figures []paper.Figure
		pings   bool
		want    [4]string
	}{
		"a small error that quadruples": {
			figure(0.05, map[string]float64{"B2 at 30": 4.23}), false, [4]string{"Not borne out", "Not borne out", "Not borne out", "Not borne out"}},
		"a line that rises and comes back": {
			figure(1, map[string]float64{"B2 at 10": 2}), true, [4]string{na, "Not borne out", na, "Not borne out"}},
		"equal lines that rise a little": {
			figure(1, map[string]float64{"B at 30": 1.1, "B2 at 30": 1.1, "P at 30": 1.1, "P2 at 30": 1.1}), false, [4]string{na, "Borne out", na, "Not borne out"}},
		"equal lines that rise a lot": {
			figure(0.1, map[string]float64{"B at 30": 2, "B2 at 30": 2, "P at 30": 2, "P2 at 30": 2}), false, [4]string{na, "Not borne out", na, "Borne out"}},
		"no error to divide by": {figure(0, nil), false, [4]string{na, na, na, na}},
	} {
		for i, claim := range paper.Claims(test.figures, test.pings) {
			if claim.Verdict() != test.want[i] || (claim.Verdict() == na) != (claim.Reason != "") {
				t.Errorf("%s: %q is %s (%s), want %s", name, claim.Statement, claim.Verdict(), claim.Reason, test.want[i])
			}
		}
	}
}
