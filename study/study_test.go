package study_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/analysis/paper"
	"github.com/caucus/caucus/study"
	"github.com/caucus/caucus/vote"
)

func gridAt(nodes int, connect, fail float64, trials int) study.Grid {
	grid := study.Paper()
	grid.Nodes, grid.Connect, grid.Fail, grid.Trials = []int{nodes}, []float64{connect}, []float64{fail}, trials
	return grid
}

func run(t *testing.T, grid study.Grid) []study.Cell {
	t.Helper()
	cells, err := grid.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return cells
}

// The figures come from an independent program in NumPy, at 60,000 trials a cell. Their order is random,
// then plurality, plu-app and Borda by one-way delay, then the same by round trip.
func TestCellsAgreeWithAnIndependentRun(t *testing.T) {
	// This many of our margins are four standard errors of the difference between the runs.
	const trials = 20_000
	tolerance := 4 / 1.96 * math.Sqrt(1+trials/60_000.0)
	for _, want := range []struct {
		timing          study.Timing
		nodes           int
		connect, fail   float64
		errors, optimal []float64
	}{
		{study.Lasting, 6, 60, 0,
			[]float64{41.676, 12.367, 9.869, 8.321, 9.006, 2.465, 2.005},
			[]float64{0.1788, 0.5150, 0.5665, 0.6035, 0.5930, 0.7767, 0.7911}},
		{study.Lasting, 6, 30, 30,
			[]float64{42.995, 10.592, 4.674, 2.311, 10.124, 1.729, 0.917},
			[]float64{0.2299, 0.5919, 0.7689, 0.8519, 0.6091, 0.8732, 0.9034}},
		{study.Lasting, 12, 90, 15,
			[]float64{38.702, 16.043, 14.447, 12.882, 7.122, 1.464, 0.813},
			[]float64{0.0843, 0.2995, 0.3261, 0.3633, 0.4869, 0.7040, 0.7913}},
		{study.Passing, 9, 60, 20,
			[]float64{39.372, 16.396, 15.170, 13.669, 11.778, 8.187, 7.481},
			[]float64{0.1117, 0.3363, 0.3492, 0.3784, 0.4129, 0.4808, 0.5133}},
		{study.Later, 12, 30, 10,
			[]float64{36.971, 13.835, 10.436, 8.857, 10.975, 4.685, 3.554},
			[]float64{0.0847, 0.3105, 0.3657, 0.4112, 0.3618, 0.5409, 0.6309}},
	} {
		grid := gridAt(want.nodes, want.connect, want.fail, trials)
		grid.Timings = []study.Timing{want.timing}
		cells := paper.Figures(run(t, grid))[0].Worst()
		if len(cells) != len(want.errors) {
			t.Fatalf("%d strategies, want %d", len(cells), len(want.errors))
		}
		for i, cell := range cells {
			if math.Abs(cell.Error.Value-want.errors[i]) > tolerance*cell.Error.Margin ||
				math.Abs(cell.Optimal.Value-want.optimal[i]) > tolerance*cell.Optimal.Margin {
				t.Errorf("want error %v and chance %v, got %+v", want.errors[i], want.optimal[i], []any{cell.Strategy, cell.Error, cell.Optimal})
			}
		}
	}
}

func TestMarginsCoverTheTruthNineteenTimesInTwenty(t *testing.T) {
	const seeds = 400
	last := func(grid study.Grid) study.Cell {
		grid.Rules = []vote.Rule{vote.Plurality}
		return paper.Figures(run(t, grid))[0].Worst()[0]
	}
	measures := func(c study.Cell) []study.Estimate {
		return []study.Estimate{c.Error, c.Optimal, c.RobustnessError, c.RobustnessOptimal}
	}
	truth, covered := measures(last(gridAt(5, 90, 30, 60_000))), make([]int, 4)
	for seed := range uint64(seeds) {
		grid := gridAt(5, 90, 30, 400)
		grid.Seed = seed
		for i, e := range measures(last(grid)) {
			if math.Abs(e.Value-truth[i].Value) <= e.Margin {
				covered[i]++
			}
		}
	}
	if slices.Min(covered) < seeds*91/100 || slices.Max(covered) > seeds*98/100 {
		t.Errorf("of %d intervals for each measure, %v hold the truth", seeds, covered)
	}
}

func TestSplitShareOfThreeNodes(t *testing.T) {
	// Three nodes are connected by any two of their three links.
	connected := func(p float64) float64 { return p*p*p + 3*p*p*(1-p) }
	want := 1 - connected(0.6*0.7)/connected(0.6)
	figure := paper.Figures(run(t, gridAt(3, 60, 30, 50_000)))[0]
	if got := figure.Worst()[0].Split; math.Abs(got-want) > 0.007 || figure.Rates[0][0].Split != 0 {
		t.Errorf("split %v at the baseline and %v after, want 0 and %v", figure.Rates[0][0].Split, got, want)
	}
}

func TestFiguresDependOnTheSeedAlone(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	small := gridAt(6, 60, 20, 5500)
	for _, small.Timings = range [][]study.Timing{{study.Lasting}, {study.Passing}, {study.Later}} {
		runtime.GOMAXPROCS(1)
		want := run(t, small)
		runtime.GOMAXPROCS(7)
		large := small
		large.Nodes, large.Fail, large.Timings, large.Rules = []int{6, 4}, []float64{20, 5}, study.Timings(), vote.Rules()
		cells := run(t, large)
		for _, cell := range want {
			if !slices.Contains(cells, cell) {
				t.Errorf("a larger grid on more cores lacks %#v", cell)
			}
		}
		if small.Seed++; slices.Equal(run(t, small), want) {
			t.Error("another seed gave the same figures")
		}
	}
}

// line joins the named sites in order by 1 ms links, and lists them in another order.
func line(t *testing.T, listed []string, joined ...string) *delay.Network {
	t.Helper()
	network, err := delay.NewNetwork(delay.Links, listed)
	if err != nil {
		t.Fatal(err)
	}
	for i := 1; i < len(joined); i++ {
		from, _ := network.Index(joined[i-1])
		to, _ := network.Index(joined[i])
		network.Set(from, to, time.Millisecond)
	}
	return network
}

func TestOwnNetwork(t *testing.T) {
	grid := gridAt(0, 0, 20, 20_000)
	grid.Network, grid.Rules = line(t, []string{"n10", "n2", "n9"}, "n2", "n10", "n9"), []vote.Rule{vote.LowestID, vote.Mean}
	worst := paper.Figures(run(t, grid))[0].Worst()
	first, best := worst[0], worst[1]
	if first.Nodes != 3 || first.Connect != 66.7 || math.Abs(first.Split-(1-0.8*0.8)) > 0.012 {
		t.Errorf("wrong setting or split: %#v", first)
	}
	if first.Error.Value != 100 || first.RobustnessError.Value != 0 || !math.IsNaN(first.RobustnessOptimal.Value) {
		t.Errorf("n2 is at an end, and always the worst: %#v", first)
	}
	if best.Error.Value != 0 || best.RobustnessOptimal.Value != 0 || !math.IsNaN(best.RobustnessError.Value) {
		t.Errorf("the least cost is always the best: %#v", best)
	}
}

func TestRefusals(t *testing.T) {
	for want, spoil := range map[string]func(*study.Grid){
		"nodes must be from 2":             func(g *study.Grid) { g.Nodes = []int{6, 1} },
		"connect must be a percentage":     func(g *study.Grid) { g.Connect = []float64{math.NaN()} },
		"fail must be a percentage":        func(g *study.Grid) { g.Fail = []float64{100} },
		"timing must be lasting":           func(g *study.Grid) { g.Timings = []study.Timing{"soon"} },
		"rule needs at least one":          func(g *study.Grid) { g.Rules = nil },
		"trials must be from 1":            func(g *study.Grid) { g.Trials = 0 },
		"more than the limit":              func(g *study.Grid) { g.Fail = make([]float64, 2000) },
		"at 40 nodes, connect 2% and fail": func(g *study.Grid) { g.Nodes, g.Connect = []int{2, 40}, []float64{2} },
		"in 2 pieces":                      func(g *study.Grid) { g.Network = line(t, []string{"a", "b", "c"}, "a", "b") },
		"the network has 1":                func(g *study.Grid) { g.Network = line(t, []string{"a"}) },
		"with 99.99% of its links failed":  func(g *study.Grid) { g.Network, g.Fail = delay.AWS(), []float64{99.99} },
	} {
		grid := study.Paper()
		grid.Progress = func(float64) { t.Errorf("trials ran before %q", want) }
		spoil(&grid)
		if _, err := grid.Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestProgressRisesToOneAndCancellingStops(t *testing.T) {
	var shares []float64
	grid := gridAt(6, 60, 10, 4500)
	grid.Progress = func(share float64) { shares = append(shares, share) }
	if run(t, grid); len(shares) < 2 || !slices.IsSorted(shares) || shares[len(shares)-1] != 1 {
		t.Errorf("progress was %v", shares)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	grid.Trials, grid.Progress = study.MaxTrials, func(float64) { cancel() }
	if cells, err := grid.Run(ctx); cells != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %d cells and error %v", len(cells), err)
	}
}

func BenchmarkRun(b *testing.B) {
	for name, adjust := range map[string]func(*study.Grid){
		"paper":         func(*study.Grid) {},
		"three timings": func(g *study.Grid) { g.Timings = study.Timings() },
		"50 nodes":      func(g *study.Grid) { g.Nodes, g.Trials = []int{50}, 1000 },
		"aws":           func(g *study.Grid) { g.Network = delay.AWS() },
	} {
		b.Run(name, func(b *testing.B) {
			grid := study.Paper()
			adjust(&grid)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := grid.Run(b.Context()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
