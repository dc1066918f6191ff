//go:build !linux

package guard

import (
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/job/cpu"
)

// longestSleep is short because Go's timers stop in a suspend.
const longestSleep = 25 * time.Millisecond

type alarm struct{ interrupts chan struct{} }

func newAlarms(cpu.Class) ([]*alarm, error) { return []*alarm{{make(chan struct{}, 1)}}, nil }

func (*alarm) bind() {}

func (*alarm) phased() bool { return false }

func (*alarm) set(clock.Time) {} // only a phased alarm is set by another thread

// sleep returns at until, or earlier.
func (a *alarm) sleep(until clock.Time) {
	var due <-chan time.Time
	if until != clock.Never {
		due = time.After(min(until.Sub(clock.Now()), longestSleep))
	}
	select {
	case <-due:
	case <-a.interrupts:
	}
}

func (a *alarm) interrupt() {
	select {
	case a.interrupts <- struct{}{}:
	default:
	}
}
