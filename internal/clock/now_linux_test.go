package clock

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestTheClockCountsSuspendAndIgnoresSlewing(t *testing.T) {
	var raw, slewed, suspended, pause time.Duration
	pass := func(d time.Duration) { raw, slewed = raw+d, slewed+d*11/10 }
	c := newHostClock(func(id uintptr) int64 {
		defer pass(pause)
		return int64(map[uintptr]time.Duration{
			unix.CLOCK_MONOTONIC_RAW: raw, unix.CLOCK_MONOTONIC: slewed, unix.CLOCK_BOOTTIME: slewed + suspended,
		}[id])
	})
	start := c.now()
	pass(10 * time.Second)
	suspended += time.Hour
	if got := c.now().Sub(start); got != time.Hour+10*time.Second {
		t.Errorf("%v have passed", got)
	}
	pause = time.Second // between the reads, as in a process that is stopped
	if got := c.now().Sub(start); got != time.Hour+12*time.Second {
		t.Errorf("%v have passed after two pauses", got)
	}
}

// Every process can work the same time out from the kernel's clocks alone.
func TestTheClockHoldsNothingOfThisProcess(t *testing.T) {
	const slack = 50 * time.Millisecond
	other := newHostClock(read)
	for range 100 { // any one reading of the gap may be interrupted
		other.now()
	}
	if earlier, theirs, later := Now(), other.now(), Now(); theirs < earlier.Add(-slack) || theirs > later.Add(slack) {
		t.Errorf("%d is not between %d and %d", theirs, earlier, later)
	}
}
