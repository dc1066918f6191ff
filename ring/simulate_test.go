package ring_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/caucus/caucus/ring"
)

func simulate(t *rapid.T, s ring.Simulation) ring.Result {
	result, err := ring.Simulate(context.Background(), s)
	if n := uint64(len(s.IDs)); err != nil || result.Leader != slices.Min(s.IDs) || result.Messages != n*n {
		t.Fatalf("got %+v, %v", result, err)
	}
	return result
}

func TestUnitDelaysTakeTheNotesTimes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids := drawIDs(t)
		s := ring.Simulation{IDs: ids, Initiators: ids, Counter: drawCounter(t), Delays: ring.UnitDelays}
		n := float64(len(ids))
		if got := simulate(t, s).Time; got != n {
			t.Fatalf("all started: time %v, want %v", got, n)
		}
		s.Initiators = drawInitiators(t, ids)[:1]
		if got := simulate(t, s).Time; got != 2*n-1 {
			t.Fatalf("one started: time %v, want %v", got, 2*n-1)
		}
	})
}

func TestTraceIsACausalRecordOfTheSameRun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids := drawIDs(t)
		s := ring.Simulation{
			IDs: ids, Initiators: drawInitiators(t, ids), Counter: drawCounter(t), Seed: rapid.Uint64().Draw(t, "seed"),
			Delays: rapid.SampledFrom([]ring.Delays{ring.UnitDelays, ring.RandomDelays}).Draw(t, "delays"),
		}
		untraced := simulate(t, s)
		// Where and when each ID was last seen. An initiator's is at home at time 0.
		latest := map[ring.ID]ring.Delivery{}
		for _, id := range s.Initiators {
			latest[id] = ring.Delivery{To: id}
		}
		var now float64
		var deliveries uint64
		s.Trace = func(d ring.Delivery) error {
			before, awake := latest[d.ID]
			if !awake || before.To != d.From || before.Arrived != d.Sent || d.Arrived < now ||
				d.Arrived <= d.Sent || d.Arrived > d.Sent+1.001 {
				t.Fatalf("%+v cannot follow %+v at %v", d, before, now)
			}
			if d.Woke {
				latest[d.To] = d
			}
			latest[d.ID], now = d, d.Arrived
			deliveries++
			return nil
		}
		if traced := simulate(t, s); traced != untraced || deliveries != traced.Messages || now != traced.Time {
			t.Fatalf("%d deliveries until %v gave %+v; untraced, %+v", deliveries, now, traced, untraced)
		}
	})
}

func shuffledRing(n int, delays ring.Delays) ring.Simulation {
	var ids []ring.ID
	for _, id := range rand.New(rand.NewPCG(1, 1)).Perm(n) {
		ids = append(ids, ring.ID(id+1))
	}
	return ring.Simulation{IDs: ids, Initiators: ids[:1], Counter: ring.NodeCounter, Delays: delays}
}

func TestRandomDelaysReorderALink(t *testing.T) {
	s := shuffledRing(8, ring.RandomDelays)
	lastSent, overtaken := map[ring.ID]float64{}, false
	s.Trace = func(d ring.Delivery) error {
		overtaken = overtaken || d.Sent < lastSent[d.To]
		lastSent[d.To] = d.Sent
		return nil
	}
	if _, err := ring.Simulate(t.Context(), s); err != nil || !overtaken {
		t.Fatalf("overtaken: %t, %v", overtaken, err)
	}
}

func TestMemoryIsLinear(t *testing.T) {
	const n, bytesPerNode = 2000, 500
	for _, delays := range []ring.Delays{ring.UnitDelays, ring.RandomDelays} {
		s := shuffledRing(n, delays)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := ring.Simulate(t.Context(), s)
		runtime.ReadMemStats(&after)
		if used := (after.TotalAlloc - before.TotalAlloc) / n; err != nil || used > bytesPerNode {
			t.Errorf("%s delays allocated %d bytes a node: %v", delays, used, err)
		}
	}
}

func TestCancellingStopsALongRun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := shuffledRing(ring.MaxSize, ring.UnitDelays)
	s.Progress = func(float64) { cancel() }
	if _, err := ring.Simulate(ctx, s); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestBadSimulationsAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(*ring.Simulation){
		"not 0":                func(s *ring.Simulation) { s.IDs = nil },
		"not 100001":           func(s *ring.Simulation) { s.IDs = make([]ring.ID, ring.MaxSize+1) },
		"2 is on the ring":     func(s *ring.Simulation) { s.IDs = append(s.IDs, 2) },
		"no node starts":       func(s *ring.Simulation) { s.Initiators = nil },
		"9 is not on the ring": func(s *ring.Simulation) { s.Initiators = []ring.ID{9} },
		"unknown counter":      func(s *ring.Simulation) { s.Counter = "link" },
		"unknown delays":       func(s *ring.Simulation) { s.Delays = "slow" },
	} {
		s := shuffledRing(3, ring.UnitDelays)
		spoil(&s)
		if _, err := ring.Simulate(t.Context(), s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// electOnGoroutines is the obvious simulator: a goroutine and a channel for each node. It returns
// the leader that each node ended on. Smaller buffers than these make it slower.
func electOnGoroutines(s ring.Simulation) []ring.ID {
	n := len(s.IDs)
	links := make([]chan ring.Message, n)
	for i := range links {
		links[i] = make(chan ring.Message, 1024)
	}
	leaders := make([]ring.ID, n)
	var wg sync.WaitGroup
	for i, id := range s.IDs {
		wg.Go(func() {
			node, in, out := ring.NewNode(id, n, s.Counter), links[i], links[(i+1)%n]
			wake := func() {
				if own, send := node.Wake(); send {
					out <- own
				}
			}
			if slices.Contains(s.Initiators, id) {
				wake()
			}
			for !node.Done() {
				m := <-in
				wake()
				if next, forward, _ := node.Receive(m); forward {
					out <- next
				}
			}
			leaders[i] = node.Least()
		})
	}
	wg.Wait()
	return leaders
}

func BenchmarkRingOf5000(b *testing.B) {
	const n = 5000
	for _, delays := range []ring.Delays{ring.UnitDelays, ring.RandomDelays} {
		b.Run("simulator-"+string(delays), func(b *testing.B) {
			s := shuffledRing(n, delays)
			for b.Loop() {
				if result, err := ring.Simulate(b.Context(), s); err != nil || result.Leader != 1 {
					b.Fatal(result, err)
				}
			}
		})
	}
	b.Run("goroutines", func(b *testing.B) {
		s := shuffledRing(n, ring.UnitDelays)
		for b.Loop() {
			if leaders := electOnGoroutines(s); slices.Max(leaders) != 1 {
				b.Fatal("the nodes disagree")
			}
		}
	})
}
