//go:build linux

package trial

import (
	"testing"

	"github.com/caucus/caucus/bench/internal/cluster"
	"github.com/caucus/caucus/bench/internal/netlab"
	"github.com/caucus/caucus/bench/internal/results"
)

func TestMajorityConnected(t *testing.T) {
	chain := func(a, b int) bool { return max(a, b) > 2 || a != b+1 && b != a+1 }
	pairs := func(a, b int) bool { return a/2 != b/2 }
	if !majorityConnected(5, chain) || majorityConnected(5, pairs) {
		t.Error("a chain of three is a majority of five; two pairs are not")
	}
}

func TestSystemsTakeEachTrialTogetherAndTakeTurnsToGoFirst(t *testing.T) {
	systems := []cluster.System{{Name: "a"}, {Name: "b"}, {Name: "c"}}
	jobs := Plan{
		Settings: results.Settings{Trials: len(systems), SlowTrials: 1}, Systems: systems, Scenarios: Scenarios(),
		Networks: []netlab.Matrix{{Label: "wan"}},
	}.jobs()
	wentFirst := map[string]int{}
	for i := 0; i < len(jobs); i += len(systems) {
		first, met := jobs[i], map[string]bool{}
		for _, j := range jobs[i : i+len(systems)] {
			if j.turn == first.turn && j.scenario.Name == first.scenario.Name && j.sample.Trial == first.sample.Trial {
				met[j.system.Name] = true
			}
		}
		if len(met) != len(systems) {
			t.Fatalf("only %v share the turn of %+v", met, *first.sample)
		}
		if first.scenario.headline {
			wentFirst[first.system.Name]++
		}
	}
	for _, system := range systems {
		if got := wentFirst[system.Name]; got != 3 {
			t.Errorf("%s went first %d times, want once in each of the three headline scenarios", system.Name, got)
		}
	}
}
