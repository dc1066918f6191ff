package clock

import (
	"math"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

var system = interpolated{slow: newHostClock(read).now, runtime: readRuntime}

// Now reads a clock that no time daemon steps or slews, that runs through suspend, and that is the
// same in every process of the host. Go's own monotonic clock stops in a suspend, which would
// revive an expired lease, and a daemon may run it a tenth fast or slow. It takes no lock.
func Now() Time { return system.now() }

// hostClock makes one such clock from three that Linux has. CLOCK_MONOTONIC_RAW is not slewed, but
// stops in a suspend. The time spent suspended is the gap between CLOCK_BOOTTIME and
// CLOCK_MONOTONIC, which are slewed alike.
type hostClock struct {
	read func(id uintptr) int64
	// suspended is the widest gap seen. The two clocks cannot be read at one instant, so each gap
	// comes out a little short, and taking each as it comes would let the time go backwards.
	suspended atomic.Int64
}

func newHostClock(read func(id uintptr) int64) *hostClock {
	c := &hostClock{read: read}
	c.suspended.Store(math.MinInt64) // a time namespace can make the gap negative
	return c
}

func (c *hostClock) now() Time {
	boot := c.read(unix.CLOCK_BOOTTIME)
	gap := boot - c.read(unix.CLOCK_MONOTONIC)
	for {
		if widest := c.suspended.Load(); gap <= widest || c.suspended.CompareAndSwap(widest, gap) {
			return Time(max(gap, widest) + c.read(unix.CLOCK_MONOTONIC_RAW))
		}
	}
}

// read does not tell the scheduler of its system call, which never blocks. That is faster, and the
// goroutine cannot lose its processor to a busy one meanwhile.
func read(id uintptr) int64 {
	var now unix.Timespec
	if _, _, errno := unix.RawSyscall(unix.SYS_CLOCK_GETTIME, id, uintptr(unsafe.Pointer(&now)), 0); errno != 0 {
		panic("caucus: cannot read the system clock: " + errno.Error())
	}
	return now.Nano()
}
