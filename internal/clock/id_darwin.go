package clock

import "golang.org/x/sys/unix"

// On macOS this is mach_continuous_time, which counts sleep.
const throughSuspend = unix.CLOCK_MONOTONIC_RAW
