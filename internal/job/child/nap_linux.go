package child

import (
	"context"
	"os"

	"golang.org/x/sys/unix"

	"github.com/caucus/caucus/internal/clock"
)

// nap returns at until, or earlier. Its timer fires at once on waking from a suspend.
func nap(ctx context.Context, until clock.Time) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_BOOTTIME, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil { // out of descriptors, which must not cost the deadline
		shortNap(ctx, until)
		return
	}
	timer := os.NewFile(uintptr(fd), "timer")
	defer timer.Close()
	if unix.TimerfdSettime(fd, unix.TFD_TIMER_ABSTIME, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(until))}, nil) != nil {
		shortNap(ctx, until)
		return
	}
	defer context.AfterFunc(ctx, func() { _ = timer.Close() })()
	_, _ = timer.Read(make([]byte, 8)) // fails only when ctx has ended
}
