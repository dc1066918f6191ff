//go:build linux || darwin

package clock

import "golang.org/x/sys/unix"

// Now reads a clock that never steps, runs through suspend, and is the same in every process of
// the host. Go's own monotonic clock stops in a suspend, which would revive an expired lease.
func Now() Time {
	var now unix.Timespec
	if err := unix.ClockGettime(throughSuspend, &now); err != nil {
		panic("caucus: cannot read the system clock: " + err.Error())
	}
	return Time(now.Nano())
}
