package sim

import (
	"flag"
	"io"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	seeds     = flag.Uint64("seeds", 300, "how many seeds to run")
	firstSeed = flag.Uint64("from", 1, "the first seed")
	replay    = flag.Uint64("replay", 0, "run this seed alone, and print what happens")
)

func TestChaos(t *testing.T) {
	if *replay != 0 {
		if _, err := Chaos(*replay, os.Stdout); err != nil {
			t.Fatal(err)
		}
		return
	}
	const maxFailures = 10
	var (
		next, failures, terms, packets atomic.Uint64
		workers                        sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < *seeds && failures.Load() < maxFailures; i = next.Add(1) - 1 {
				w, err := Chaos(*firstSeed+i, nil)
				if err != nil {
					failures.Add(1)
					t.Errorf("%v\nto see it: go test ./internal/sim -run Chaos -replay %d", err, *firstSeed+i)
				}
				terms.Add(uint64(len(w.Terms)))
				packets.Add(uint64(w.Packets))
			}
		})
	}
	workers.Wait()
	t.Logf("%d seeds from %d: %d terms, %d packets", *seeds, *firstSeed, terms.Load(), packets.Load())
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
