package paper_test

import (
	"fmt"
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
		for _, claim := range paper.Claims(paper.Figures(cells)) {
			verdicts = append(verdicts, claim.Verdict())
		}
		if got := fmt.Sprint(verdicts); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
