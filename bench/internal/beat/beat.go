//go:build linux

// Package beat is the benchmark's one way to observe leadership: whoever believes it
// leads appends "token CLOCK_MONOTONIC-ns" to its own file every 5 ms.
package beat

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Interval is the time between beats.
	Interval = 5 * time.Millisecond
	// MaxLife bounds every process that beats, even an orphaned one.
	MaxLife = time.Hour
)

// Now reads CLOCK_MONOTONIC, which all network namespaces share.
func Now() time.Duration {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts) // every Linux has this clock
	return time.Duration(ts.Nano())
}

// While appends beats to path for as long as leading reports true. The clock is
// read before leading is asked, so a stall cannot make a beat look later than
// the belief behind it.
func While(path string, every time.Duration, token uint64, leading func() bool) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer f.Close()
	tick := time.NewTicker(every)
	defer tick.Stop()
	for now, end := Now(), Now()+MaxLife; now < end && leading(); now = Now() {
		if _, err := fmt.Fprintf(f, "%d %d\n", token, now.Nanoseconds()); err != nil {
			return err
		}
		<-tick.C
	}
	return nil
}
