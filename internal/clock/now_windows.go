package clock

import "golang.org/x/sys/windows"

// Now reads a clock that never steps, runs through suspend, and is the same in every process of
// the host. It advances in ticks of about 16 ms.
func Now() Time { return Time(windows.DurationSinceBoot()) }
