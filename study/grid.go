// Package study runs the link-failure experiment of Chin, Choi and Lee (1994): it fails links at random,
// elects a leader under each rule, and measures how far that leader is from the best one.
package study

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/vote"
)

const (
	// MaxNodes is the size of the largest network. A trial on it takes a large fraction of a second.
	MaxNodes = 2000
	// MaxTrials is the most trials in a cell.
	MaxTrials = 100_000_000
	// MaxSettings is the most combinations of nodes, connect and fail in a grid.
	MaxSettings = 10_000
)

// Timing says when links fail.
type Timing string

const (
	// Lasting failures come before the vote and stay. This is the reading closest to the paper.
	Lasting Timing = "lasting"
	// Passing failures are seen by the vote, and have healed when the leader is judged.
	Passing Timing = "passing"
	// Later failures come after the vote, and before the leader is judged.
	Later Timing = "later"
)

// Timings returns every timing.
func Timings() []Timing { return []Timing{Lasting, Passing, Later} }

// Grid says which experiments to run: every combination of its lists. Start from [Paper].
type Grid struct {
	// Nodes and Connect describe the random networks: their size, and the percentage of pairs linked.
	Nodes   []int
	Connect []float64
	// Network, if set, takes the place of the random networks, and Nodes and Connect are ignored.
	Network *delay.Network
	// Fail is the percentage of links that fail. The baseline, 0, runs whether listed or not.
	Fail    []float64
	Timings []Timing
	// Rules that count ballots run under both preferences.
	Rules  []vote.Rule
	Trials int
	// Seed fixes every figure. A cell's do not depend on the rest of the grid, or on the number of cores.
	Seed uint64
	// Progress, if set, is told the share of the work that is done. Its calls never overlap.
	Progress func(share float64)
}

// Paper returns the paper's grid.
func Paper() Grid {
	return Grid{
		Nodes:   []int{6, 9, 12},
		Connect: []float64{30, 60, 90},
		Fail:    []float64{0, 5, 10, 15, 20, 25, 30},
		Timings: []Timing{Lasting},
		Rules:   []vote.Rule{vote.Random, vote.Plurality, vote.PluApp, vote.Borda},
		Trials:  10_000,
		Seed:    1994,
	}
}

// Validate reports the first list or figure that is out of range. It does not look into the network.
func (g Grid) Validate() error {
	settings := len(g.Fail)
	var shape error
	if g.Network == nil {
		settings *= len(g.Nodes) * len(g.Connect)
		shape = cmp.Or(
			each("nodes", g.Nodes, fmt.Sprintf("from 2 to %d", MaxNodes), func(n int) bool { return 2 <= n && n <= MaxNodes }),
			each("connect", g.Connect, "a percentage above 0 and up to 100", func(p float64) bool { return 0 < p && p <= 100 }))
	}
	if settings > MaxSettings {
		return fmt.Errorf("the grid has %d settings, more than the limit of %d; shorten a list", settings, MaxSettings)
	}
	return cmp.Or(shape,
		each("fail", g.Fail, "a percentage from 0 to below 100", func(p float64) bool { return 0 <= p && p < 100 }),
		each("timing", g.Timings, "lasting, passing or later", func(t Timing) bool { return slices.Contains(Timings(), t) }),
		each("rule", g.Rules, "a known rule", func(r vote.Rule) bool { return slices.Contains(vote.Rules(), r) }),
		each("trials", []int{g.Trials}, fmt.Sprintf("from 1 to %d", MaxTrials), func(n int) bool { return 1 <= n && n <= MaxTrials }))
}

func each[T any](name string, values []T, want string, valid func(T) bool) error {
	if len(values) == 0 {
		return errors.New(name + " needs at least one value")
	}
	for _, value := range values {
		if !valid(value) {
			return fmt.Errorf("%s must be %s, not %q", name, want, fmt.Sprint(value))
		}
	}
	return nil
}

func ascending[T cmp.Ordered](values ...T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

func (g Grid) timings() []Timing {
	return slices.DeleteFunc(Timings(), func(t Timing) bool { return !slices.Contains(g.Timings, t) })
}
