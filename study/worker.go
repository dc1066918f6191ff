package study

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/caucus/caucus/vote"
)

// worker runs trials on networks of one topology. Up to 128 nodes, a trial allocates nothing.
type worker struct {
	*run
	batch
	// drawn is the topology's links, with this trial's delays.
	drawn         []link
	before, after *view
	// These say what the timings need.
	needsBefore, votesBefore, votesAfter bool
	// knowsBefore says that a given network, which is the same in every trial, has been looked at intact.
	knowsBefore bool

	samples []sample
	// wholeBefore counts the networks drawn that were connected before failures, split ones too.
	wholeBefore int
}

func (r *run) newWorker(t *topology) *worker {
	w := &worker{
		run: r, drawn: t.links,
		before: newView(t.size, len(r.strategies)), after: newView(t.size, len(r.strategies)),
		needsBefore: slices.ContainsFunc(r.timings, func(t Timing) bool { return t != Lasting }),
		votesBefore: slices.Contains(r.timings, Later),
		votesAfter:  slices.ContainsFunc(r.timings, func(t Timing) bool { return t != Later }),
		samples:     make([]sample, len(r.timings)*len(r.strategies)),
	}
	w.intact, w.damaged, w.reached = make([]lanes, len(t.links)), make([]lanes, len(t.links)), make([]lanes, t.size)
	if !t.given {
		w.drawn = slices.Clone(t.links)
	}
	return w
}

// begin gives each part of each setting its own stream of random numbers, whoever runs it.
func (w *worker) begin(s *setting, part int) {
	w.setting, w.wholeBefore = s, 0
	clear(w.samples)
	sum := sha256.Sum256(fmt.Append(nil, w.seed, s.size, s.connect, s.fail, part))
	w.random.Seed(binary.BigEndian.Uint64(sum[:]), binary.BigEndian.Uint64(sum[8:]))
}

// runTrials stops early if the context ends.
func (w *worker) runTrials(ctx context.Context, trials int) {
	for trials > 0 && ctx.Err() == nil {
		before, after := w.draw()
		for ; after != 0 && trials > 0 && ctx.Err() == nil; after &= after - 1 {
			lane := bits.TrailingZeros64(after)
			w.trial(lane)
			if trials--; trials == 0 {
				before &= allLanes >> (laneCount - 1 - lane)
			}
		}
		w.wholeBefore += bits.OnesCount64(before)
	}
}

func (w *worker) trial(lane int) {
	if !w.given {
		w.drawDelays()
	}
	before, after := w.look(lane)
	lot, _ := bits.Mul64(w.random.Uint64(), uint64(w.size))
	samples := w.samples
	for _, timing := range w.timings {
		voted, judged := after, after
		switch timing {
		case Passing:
			judged = before
		case Later:
			voted = before
		case Lasting:
		}
		for i, strategy := range w.strategies {
			leader := voted.elected[i]
			if strategy.Rule == vote.Random {
				leader = int(lot)
			}
			samples[i].add(judged.relativeError(leader))
		}
		samples = samples[len(w.strategies):]
	}
}

// drawDelays gives each direction a whole number of 2³²ths of the longest delay. Equal round trips are
// common, and sums of fractions would hide them.
func (w *worker) drawDelays() {
	for i := range w.drawn {
		both := w.random.Uint64()
		w.drawn[i].out, w.drawn[i].back = int64(both>>32)+1, int64(uint32(both))+1
	}
}

// look holds the elections before and after failures, sparing any that would repeat another or go unused.
func (w *worker) look(lane int) (before, after *view) {
	if (w.needsBefore || w.fail == 0) && !w.knowsBefore {
		w.before.measure(w.topology, w.drawn, w.intact, lane)
		if w.votesBefore || w.fail == 0 || w.given {
			w.before.elect(w.topology, w.strategies)
		}
		w.knowsBefore = w.given
	}
	if w.fail == 0 {
		return w.before, w.before
	}
	w.after.measure(w.topology, w.drawn, w.damaged, lane)
	if w.votesAfter {
		w.after.elect(w.topology, w.strategies)
	}
	return w.before, w.after
}
