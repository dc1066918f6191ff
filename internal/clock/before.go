package clock

import (
	"sync/atomic"
	"time"
)

// readingLife is how long one reading of the clock bounds later ones.
const readingLife = 10 * time.Millisecond

var systemBound = bound{now: Now, runtime: readRuntime}

// Before reports whether Now() < deadline, several times faster while the deadline is not close.
func Before(deadline Time) bool { return systemBound.before(deadline) }

// bound answers from Go's own clocks, which need no system call. While both have moved on by less
// than readingLife since a reading, Now has moved on by less than twice that: Linux slews the
// monotonic clock by little more than a tenth, and a suspend shows on the wall clock.
type bound struct {
	now Source
	// runtime reads Go's monotonic and wall clocks, unless they show a test's fake time.
	runtime func() (monotonic, wall Time, genuine bool)
	last    atomic.Pointer[reading]
}

type reading struct{ monotonic, wall, now Time }

func (b *bound) before(deadline Time) bool {
	monotonic, wall, genuine := b.runtime()
	if !genuine {
		return b.now() < deadline
	}
	if r := b.last.Load(); r != nil && recent(monotonic.Sub(r.monotonic)) && recent(wall.Sub(r.wall)) {
		return r.now.Add(2*readingLife) < deadline || b.now() < deadline
	}
	r := &reading{monotonic, wall, b.now()}
	b.last.Store(r)
	return r.now < deadline
}

func recent(age time.Duration) bool { return age >= 0 && age < readingLife }

var processStart = time.Now()

func readRuntime() (monotonic, wall Time, genuine bool) {
	t := time.Now()
	genuine = t != t.Round(0) //nolint:staticcheck // Fake time has no monotonic reading, which only this shows.
	return Time(t.Sub(processStart)), Time(t.UnixNano()), genuine
}
