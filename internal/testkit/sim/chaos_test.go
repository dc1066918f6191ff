package sim

import (
	"flag"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
)

const defaultSeeds = 300

var (
	keepGoing = flag.Bool("all", false, "go on after a seed has failed")
	seeds     = flag.Uint64("seeds", defaultSeeds, "how many seeds to run")
	firstSeed = flag.Uint64("from", 1, "the first seed")
	replay    = flag.Uint64("replay", 0, "run this seed alone, and print what happens")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // worlds are small, and make much garbage
	m.Run()
}

func TestChaos(t *testing.T) {
	if *replay != 0 {
		if _, err := Chaos(*replay, os.Stdout); err != nil {
			t.Fatal(err)
		}
		return
	}
	var (
		next    atomic.Uint64
		workers sync.WaitGroup
		mu      sync.Mutex
		seen    = map[string]int{}
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < *seeds && (*keepGoing || !t.Failed()); i = next.Add(1) - 1 {
				w, err := Chaos(*firstSeed+i, nil)
				if err != nil {
					t.Errorf("seed %d: %v\nto see it: go test ./internal/testkit/sim -run Chaos -v -replay %[1]d", *firstSeed+i, err)
				}
				mu.Lock()
				seen["term"] += len(w.Terms)
				for what, count := range w.Seen {
					seen[what] += count
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	if t.Failed() {
		return
	}
	t.Logf("%d seeds from %d: %v", *seeds, *firstSeed, seen)
	for _, what := range []string{
		"packet lost", "packet duplicated", "packet overtaken", "one-way cut", "partial cut", "pause", "clock drift",
		"write lost in a crash", "write stalled", "write failed", "disk wiped", "add done", "remove done",
		"term after transfer", "term after failover", "term after health", "term after resigned",
		"cluster of 1", "cluster of 2", "cluster of 9", "new founding", "bare majority",
	} {
		if seen[what] == 0 && *seeds >= defaultSeeds {
			t.Errorf("no seed had this: %s", what)
		}
	}
}

func TestSeedReplaysExactly(t *testing.T) {
	for seed := range uint64(20) {
		first, _ := Chaos(seed, nil)
		second, _ := Chaos(seed, io.Discard)
		if first.Now != second.Now || first.Packets != second.Packets || first.counter != second.counter {
			t.Errorf("seed %d ended at %v after %d packets, then at %v after %d", seed, first.Now, first.Packets, second.Now, second.Packets)
		}
	}
}
