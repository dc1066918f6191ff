package clock

import "golang.org/x/sys/unix"

// Now reads a clock that no time daemon steps or slews, that runs through suspend, and that is the
// same in every process of the host. On macOS that is mach_continuous_time.
func Now() Time {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC_RAW, &now); err != nil {
		panic("caucus: cannot read the system clock: " + err.Error())
	}
	return Time(now.Nano())
}
