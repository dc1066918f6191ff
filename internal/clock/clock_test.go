package clock

import (
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestNowNeverGoesBack(t *testing.T) {
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			last := Now()
			for range 20_000 {
				now := Now()
				if now < last {
					t.Errorf("back by %v", last.Sub(now))
					return
				}
				last = now
			}
		})
	}
	readers.Wait()
}

func TestNowRunsOnInsideFakeTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, moved := Now(), false
		for i := 0; i < 1_000_000 && !moved; i++ {
			moved = Now().Sub(start) > 2*readingLife
		}
		if !moved {
			t.Error("it stands still")
		}
	})
}

func TestInterpolationNeverLeadsAndLagsLittle(t *testing.T) {
	const seed = 1
	random := rand.New(rand.NewPCG(seed, 0))
	var truth, previous Time
	runtime := runtimeTime{wall: 1 << 60}
	pass := func() {
		d := time.Duration(random.Int64N(int64(readingLife / 4)))
		switch random.IntN(50) {
		case 0: // a suspend
			truth, runtime.wall = truth.Add(time.Second), runtime.wall.Add(time.Second)
		case 1: // a step of the wall clock
			runtime.wall = runtime.wall.Add(-time.Hour)
		case 2: // a pause
			d = time.Second
		}
		slewed := d * time.Duration(89+22*random.IntN(2)) / 100
		truth, runtime.monotonic, runtime.wall = truth.Add(d), runtime.monotonic.Add(slewed), runtime.wall.Add(slewed)
	}
	slowReads := 0
	c := interpolated{
		slow:    func() Time { slowReads++; defer pass(); return truth },
		runtime: func() (runtimeTime, bool) { return runtime, true },
	}
	const reads = 100_000
	for i := range reads {
		pass()
		called := truth
		now := c.now()
		if now < previous || now > truth || called.Sub(now) > 2*readingLife {
			t.Fatalf("seed %d, read %d: %d after %d, between %d and %d", seed, i, now, previous, called, truth)
		}
		previous = now
	}
	if slowReads > reads/3 {
		t.Errorf("%d slow reads", slowReads)
	}
}

func BenchmarkNow(b *testing.B) {
	for b.Loop() {
		Now()
	}
}
