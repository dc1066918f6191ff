package simulator

import (
	"flag"
	"io"
	"os"
	"runtime/debug"
	"testing"
	"testing/cryptotest"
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

// run seeds crypto/rand too, from which Raft draws its time-outs. That source is the whole
// process's, so seeds cannot run side by side in one.
func run(t *testing.T, seed uint64, trace io.Writer) (*World, error) {
	cryptotest.SetGlobalRandom(t, seed)
	return Chaos(seed, trace)
}

func TestChaos(t *testing.T) {
	if *replay != 0 {
		if _, err := run(t, *replay, os.Stdout); err != nil {
			t.Fatal(err)
		}
		return
	}
	seen := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds && (*keepGoing || !t.Failed()); seed++ {
		w, err := run(t, seed, nil)
		if err != nil {
			t.Errorf("seed %d: %v\nto see it: go test ./internal/testkit/simulator -run Chaos -v -replay %[1]d", seed, err)
		}
		seen["term"] += len(w.Terms)
		for what, count := range w.Seen {
			seen[what] += count
		}
	}
	if t.Failed() {
		return
	}
	t.Logf("%d seeds from %d: %v", *seeds, *firstSeed, seen)
	for _, what := range []string{
		"packet lost", "packet duplicated", "packet overtaken", "one-way cut", "partial cut", "pause", "lease prolonged", "clock drift",
		"write lost in a crash", "write stalled", "write failed", "disk wiped", "log truncated", "restart behind the applied index",
		"add done", "remove done", "drain done", "stale list of peers", "crash proved", "checkpoint saved", "checkpoint refused",
		"term after transfer", "term after failover", "term after health", "term after resigned", "term after balance",
		"cluster of 1", "cluster of 2", "cluster of 9", "new founding", "bare majority",
	} {
		if seen[what] == 0 && *seeds >= defaultSeeds {
			t.Errorf("no seed had this: %s", what)
		}
	}
}

// In each of these, a member with a stalled disk and one-way links is first in a queue that it cannot see.
func TestSeedsWithABlindSuccessor(t *testing.T) {
	for _, seed := range []uint64{7674, 63600} {
		if _, err := run(t, seed, nil); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

func TestSeedReplaysExactly(t *testing.T) {
	for seed := range uint64(20) {
		first, _ := run(t, seed, nil)
		second, _ := run(t, seed, io.Discard)
		if first.Now != second.Now || first.Packets != second.Packets || first.counter != second.counter {
			t.Errorf("seed %d ended at %v after %d packets, then at %v after %d", seed, first.Now, first.Packets, second.Now, second.Packets)
		}
	}
}
