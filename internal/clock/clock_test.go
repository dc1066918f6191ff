package clock

import (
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

func TestBeforeAgreesWithNow(t *testing.T) {
	check := func(t *testing.T) {
		for deadline := Now().Add(5 * readingLife); ; {
			earlier, before, later := Now(), Before(deadline), Now()
			if before && earlier >= deadline || !before && later < deadline {
				t.Fatalf("Before is %v, %v before the deadline", before, deadline.Sub(earlier))
			}
			if !before {
				return
			}
		}
	}
	check(t)
	synctest.Test(t, check)
}

func TestBeforeSeesASuspendAndASlowedClock(t *testing.T) {
	for name, pass := range map[string]func(monotonic, wall *Time, d time.Duration){
		"suspend": func(_, wall *Time, d time.Duration) { *wall = wall.Add(d) },
		"slewed": func(monotonic, wall *Time, d time.Duration) {
			*monotonic, *wall = monotonic.Add(d*8/10), wall.Add(d*8/10)
		},
		"stepped": func(monotonic, wall *Time, d time.Duration) { *monotonic, *wall = monotonic.Add(d), wall.Add(-d) },
	} {
		for deadline := range Time(100) {
			var now, monotonic, wall Time
			b := bound{now: func() Time { return now }, runtime: func() (Time, Time, bool) { return monotonic, wall, true }}
			for tick := range Time(101) {
				if before := b.before(deadline * Time(time.Millisecond)); before != (tick < deadline) {
					t.Fatalf("%s: %v at %d ms, with a deadline of %d ms", name, before, tick, deadline)
				}
				now = now.Add(time.Millisecond)
				pass(&monotonic, &wall, time.Millisecond)
			}
		}
	}
}

func BenchmarkNow(b *testing.B) {
	for b.Loop() {
		Now()
	}
}

func BenchmarkBefore(b *testing.B) {
	deadline := Now().Add(time.Hour)
	for b.Loop() {
		Before(deadline)
	}
}
