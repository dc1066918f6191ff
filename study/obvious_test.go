package study

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/vote"
)

func newTestWorker(t *topology, connect, fail float64, seed uint64) *worker {
	r := &run{timings: Timings(), strategies: Grid{Rules: vote.Rules()}.strategies(), seed: seed}
	w := r.newWorker(t)
	w.begin(&setting{topology: t, connect: connect, fail: fail}, 0)
	return w
}

// networkIn rebuilds one lane's network with the public API. Delays are doubled, so that half a ping is whole.
func networkIn(t *testing.T, w *worker, working []lanes, lane int) *delay.Network {
	t.Helper()
	kind := delay.Links
	if w.pings {
		kind = delay.Pings
	}
	network := emptyNetwork(t, kind, w.size)
	for i, l := range w.drawn {
		if working[i]>>lane&1 == 1 {
			network.Set(int(l.a), int(l.b), time.Duration(2*l.out))
			network.Set(int(l.b), int(l.a), time.Duration(2*l.back))
		}
	}
	return network
}

func emptyNetwork(t *testing.T, kind delay.Kind, size int) *delay.Network {
	t.Helper()
	names := make([]string, size)
	for i := range names {
		names[i] = fmt.Sprint(i)
	}
	network, err := delay.NewNetwork(kind, names)
	if err != nil {
		t.Fatal(err)
	}
	return network
}

// agree holds each election again with package vote, and breaks its ties by index.
func agree(t *testing.T, strategies []Strategy, v *view, network *delay.Network) {
	t.Helper()
	delays, err := network.Complete()
	if err != nil {
		t.Fatal(err)
	}
	for i, s := range strategies {
		standings, err := vote.Election{Rule: s.Rule, Preference: s.Preference}.Rank(delays)
		if err != nil {
			t.Fatal(err)
		}
		first, winner := standings[0], standings[0].Site
		for _, other := range standings {
			tied := s.Rule.HasBallots() && other.Score == first.Score ||
				s.Rule == vote.Quorum && other.QuorumRoundTrip == first.QuorumRoundTrip
			if tied {
				winner = min(winner, other.Site)
			}
			if got := v.relativeError(other.Site); math.Abs(got-other.RelativeError) > 1e-9 {
				t.Fatalf("node %d has error %v, want %v", other.Site, got, other.RelativeError)
			}
		}
		if s.Rule != vote.Random && v.elected[i] != winner {
			t.Fatalf("%v elected %d, want %d", s, v.elected[i], winner)
		}
	}
}

func randomTopology(t *testing.T, random *rand.Rand, size int) *topology {
	t.Helper()
	network, symmetric := emptyNetwork(t, delay.Kind(random.IntN(2)), size), random.IntN(2) == 0
	for a := range size {
		for b := range a {
			if b == a-1 || random.IntN(3) > 0 {
				network.Set(a, b, time.Duration(random.IntN(20)))
				if !symmetric {
					network.Set(b, a, time.Duration(random.IntN(20)))
				}
			}
		}
	}
	given, err := topologyOf(network)
	if err != nil {
		t.Fatal(err)
	}
	return given
}

func TestTrialsMatchLiveElections(t *testing.T) {
	for seed, size := range slices.Concat(slices.Repeat([]int{2, 3, 4, 6, 7, 9, 12, 19, 35}, 4), []int{140, 140}) {
		t.Run(fmt.Sprintf("seed %d, %d nodes", seed, size), func(t *testing.T) {
			shape := everyPair(size)
			if seed%2 == 1 {
				shape = randomTopology(t, rand.New(rand.NewPCG(uint64(seed), 0)), size)
			}
			w := newTestWorker(shape, 45, 25, uint64(seed))
			wholeBefore, wholeAfter := w.draw()
			for lane := range min(laneCount, 400/size) {
				if !w.given {
					w.drawDelays()
				}
				intact, damaged := networkIn(t, w, w.intact, lane), networkIn(t, w, w.damaged, lane)
				whole := len(damaged.Pieces()) == 1
				if whole != (wholeAfter>>lane&1 == 1) || (len(intact.Pieces()) == 1) != (wholeBefore>>lane&1 == 1) {
					t.Fatalf("lane %d is wrongly taken as connected or split", lane)
				}
				if whole {
					before, after := w.look(lane)
					agree(t, w.strategies, before, intact)
					agree(t, w.strategies, after, damaged)
				}
			}
		})
	}
}

func TestPickKeepsTheStatedShare(t *testing.T) {
	const draws, among = 20_000, 0x00ff00ff00ff00ff
	w := newTestWorker(everyPair(2), 100, 0, 1)
	for _, chance := range []float64{0, 0.001, 0.05, 0.3, 0.5, 0.999, 1} {
		kept := 0
		for range draws {
			kept += bits.OnesCount64(w.pick(among, chance))
		}
		n := float64(draws * bits.OnesCount64(among))
		if share := float64(kept) / n; math.Abs(share-chance) > 4*math.Sqrt(chance*(1-chance)/n) {
			t.Errorf("a chance of %v kept %v", chance, share)
		}
	}
}

func TestTrialsDoNotAllocate(t *testing.T) {
	aws, err := topologyOf(delay.AWS())
	if err != nil {
		t.Fatal(err)
	}
	for _, shape := range []*topology{everyPair(12), everyPair(50), aws} {
		w := newTestWorker(shape, 60, 20, 1)
		if allocations := testing.AllocsPerRun(3, func() { w.runTrials(t.Context(), 20) }); allocations > 0 {
			t.Errorf("20 trials on %d nodes allocate %v times", shape.size, allocations)
		}
	}
}
