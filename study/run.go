package study

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
)

// ErrRarelyConnected means that so few of a setting's networks are connected that its trials would not end.
var ErrRarelyConnected = errors.New("fewer than 1 network in 1,000 is connected")

// setting is one kind of network at one rate of failures. Its trials serve every timing and strategy.
type setting struct {
	*topology
	connect, fail float64

	pools       []pool
	wholeBefore int
}

// run is a study in progress.
type run struct {
	timings    []Timing
	strategies []Strategy
	seed       uint64
	trials     int
	progress   func(share float64)

	// mutex guards the settings' sums and the work done.
	mutex      sync.Mutex
	done, work float64
}

// Run returns the cells in order of timing, nodes, connect, fail and strategy. It uses every core.
func (g Grid) Run(ctx context.Context) ([]Cell, error) {
	if err := g.Validate(); err != nil {
		return nil, err
	}
	r := &run{timings: g.timings(), strategies: g.strategies(), seed: g.Seed, trials: g.Trials, progress: g.Progress}
	var bySize [][]*setting
	// The first pass refuses a hopeless setting before any time goes into the others.
	err := g.eachSize(func(settings []*setting) error {
		for _, s := range settings {
			r.work += s.effort() * float64(r.trials)
		}
		return r.pilot(ctx, settings)
	})
	if err == nil {
		err = g.eachSize(func(settings []*setting) error {
			bySize = append(bySize, settings)
			r.runTrials(ctx, settings)
			// Only the sums are needed from here on, and many sizes' links would fill the memory.
			settings[0].links = nil
			return ctx.Err()
		})
	}
	if err != nil {
		return nil, err
	}
	var cells []Cell
	for timing := range r.timings {
		for _, settings := range bySize {
			cells = append(cells, r.cells(timing, settings)...)
		}
	}
	return cells, nil
}

// eachSize visits the grid's settings, grouped by the topology that they share. Each baseline comes
// before the settings that it serves.
func (g Grid) eachSize(visit func([]*setting) error) error {
	fails := ascending(append([]float64{0}, g.Fail...)...)
	settings := func(t *topology, connects ...float64) (all []*setting) {
		for _, connect := range connects {
			for _, fail := range fails {
				all = append(all, &setting{topology: t, connect: connect, fail: max(fail, 0)})
			}
		}
		return all
	}
	if g.Network != nil {
		t, err := topologyOf(g.Network)
		if err != nil {
			return err
		}
		return visit(settings(t, t.linked()))
	}
	for _, size := range ascending(g.Nodes...) {
		if err := visit(settings(everyPair(size), ascending(g.Connect...)...)); err != nil {
			return err
		}
	}
	return nil
}

// pilot draws networks until it has seen that enough are connected.
func (r *run) pilot(ctx context.Context, settings []*setting) error {
	const enough, draws = 4, 4000
	w := r.newWorker(settings[0].topology)
	for _, s := range settings {
		w.begin(s, -1)
		for drawn, whole := 0, 0; whole < enough; drawn += laneCount {
			if err := ctx.Err(); err != nil {
				return err
			}
			if drawn >= draws || s.plainlyHopeless() {
				return s.hopeless()
			}
			_, after := w.draw()
			whole += bits.OnesCount64(after)
		}
	}
	return nil
}

// plainlyHopeless spares large networks the pilot's draws. Where ten nodes are expected to have no link
// at all, about one network in 20,000 has none such.
func (s *setting) plainlyHopeless() bool {
	unlinked := 1 - s.connect/100*(1-s.fail/100)
	return !s.given && float64(s.size)*math.Pow(unlinked, float64(s.size-1)) > 10
}

func (s *setting) hopeless() error {
	if s.given {
		return fmt.Errorf("with %v%% of its links failed, %w; fail fewer", s.fail, ErrRarelyConnected)
	}
	return fmt.Errorf("at %d nodes, connect %v%% and fail %v%%, %w; raise connect or lower fail",
		s.size, s.connect, s.fail, ErrRarelyConnected)
}

// effort is roughly how long a trial takes, in no unit.
func (s *setting) effort() float64 {
	if s.given && s.fail == 0 {
		return 1
	}
	return float64(s.size * s.size * (min(s.size, 128) + 20))
}

// runTrials cuts each setting's trials into parts, which the workers take in turn. A part is long enough
// to make taking it cheap, and short enough for all to finish together.
func (r *run) runTrials(ctx context.Context, settings []*setting) {
	t := settings[0].topology
	perPart := min(max((1<<19)/(t.size*t.size), 4), 1000)
	parts := (r.trials + perPart - 1) / perPart
	total := int64(parts) * int64(len(settings))
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range min(int64(runtime.GOMAXPROCS(0)), total) {
		workers.Go(func() {
			w := r.newWorker(t)
			for job := taken.Add(1) - 1; job < total && ctx.Err() == nil; job = taken.Add(1) - 1 {
				part := int(job % int64(parts))
				trials := min(perPart, r.trials-part*perPart)
				w.begin(settings[job/int64(parts)], part)
				w.runTrials(ctx, trials)
				r.collect(w, trials)
			}
		})
	}
	workers.Wait()
}

func (r *run) collect(w *worker, trials int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	s := w.setting
	if s.pools == nil {
		s.pools = make([]pool, len(w.samples))
	}
	for i, sample := range w.samples {
		s.pools[i].add(sample)
	}
	s.wholeBefore += w.wholeBefore
	if r.done += s.effort() * float64(trials); r.progress != nil {
		r.progress(min(r.done/r.work, 1))
	}
}

func (r *run) cells(timing int, settings []*setting) []Cell {
	var cells []Cell
	baselines := make([]Cell, len(r.strategies))
	for _, s := range settings {
		for i, strategy := range r.strategies {
			cell := Cell{
				Timing: r.timings[timing], Nodes: s.size, Connect: s.connect, Fail: s.fail, Strategy: strategy,
				Split: float64(s.wholeBefore-r.trials) / float64(s.wholeBefore), Trials: r.trials,
			}
			cell.Error, cell.Optimal = s.pools[timing*len(r.strategies)+i].estimates(r.trials)
			if s.fail == 0 {
				baselines[i] = cell
			}
			cell.compare(baselines[i])
			cells = append(cells, cell)
		}
	}
	return cells
}
