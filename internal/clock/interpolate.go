package clock

import (
	"sync/atomic"
	"time"
)

// readingLife is how long one reading of a slow clock stands in for later ones.
const readingLife = 50 * time.Microsecond

// interpolated makes a clock that costs system calls nearly as cheap as [time.Now]. For a moment
// after each reading, it counts on from there by Go's monotonic clock. It counts at seven eighths
// of that clock's rate, which is slower than true time however a daemon slews it. So it never runs
// ahead of the slow clock, and never has to go back. It lags by less than 0.2 ms, and usually by a
// few microseconds.
type interpolated struct {
	slow Source
	// runtime reads Go's own clocks. They are not genuine on a test's fake time.
	runtime func() (now runtimeTime, genuine bool)
	last    atomic.Pointer[reading]
}

type runtimeTime struct{ monotonic, wall Time }

// soonAfter asks the wall clock too, since a suspend shows only there.
func (t runtimeTime) soonAfter(earlier runtimeTime) bool {
	monotonic, wall := t.monotonic.Sub(earlier.monotonic), t.wall.Sub(earlier.wall)
	return min(monotonic, wall) >= 0 && max(monotonic, wall) < readingLife
}

type reading struct {
	value Time
	at    runtimeTime // just after the value was read
}

func (r *reading) countedOnTo(t runtimeTime) Time {
	return r.value.Add(t.monotonic.Sub(r.at.monotonic) / 8 * 7)
}

func (c *interpolated) now() Time {
	for {
		last := c.last.Load()
		before, genuine := c.runtime()
		if !genuine {
			return c.slow()
		}
		if last != nil && before.soonAfter(last.at) {
			return last.countedOnTo(before)
		}
		next := &reading{value: c.slow()}
		next.at, _ = c.runtime()
		if last != nil { // Other goroutines have gone on counting from it meanwhile.
			next.value = max(next.value, last.countedOnTo(next.at))
		}
		if !next.at.soonAfter(before) {
			next.at.wall = 0 // The read was interrupted, so it is too old to count on from.
		}
		if c.last.CompareAndSwap(last, next) {
			return next.value
		}
	}
}

var processStart = time.Now()

func readRuntime() (now runtimeTime, genuine bool) {
	t := time.Now()
	return runtimeTime{Time(t.Sub(processStart)), Time(t.UnixNano())}, !fake(t)
}

// Fake reports whether the caller runs on the fake time of testing/synctest.
func Fake() bool { return fake(time.Now()) }

func fake(now time.Time) bool {
	return now == now.Round(0) //nolint:staticcheck // Fake time has no monotonic reading, which only == shows.
}
