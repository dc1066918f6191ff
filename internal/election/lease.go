package election

import (
	"sync/atomic"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

// Lease is the instant until which one session may act. All its terms share it, so a renewal costs
// the same however many there are. It is safe for concurrent use, and takes no lock.
type Lease struct {
	// StopTime is how long before a deadline the work must be told to stop. It never changes.
	StopTime time.Duration
	// Handle is the listener's own, to find its state for this lease without a lookup.
	Handle any

	// state is twice the deadline, plus one while [Lease.Prolong] may move it.
	state atomic.Int64
}

// Deadline returns the instant.
func (l *Lease) Deadline() clock.Time { return clock.Time(l.state.Load() >> 1) }

// Prolong moves the deadline later behind the participant's back, and reports whether it did.
// It does nothing while any term is stopping, because the participant may then release a claim at a
// deadline that it has already read.
func (l *Lease) Prolong(deadline clock.Time) bool {
	state := l.state.Load()
	return state&1 == 1 && deadline > clock.Time(state>>1) && l.state.CompareAndSwap(state, int64(deadline)<<1|1)
}

// extend is the participant's own way to move the deadline later.
func (l *Lease) extend(deadline clock.Time, mayProlong bool) (moved bool) {
	l.ForbidProlonging()
	if moved = deadline > l.Deadline(); moved {
		l.state.Store(int64(deadline) << 1)
	}
	if mayProlong {
		l.state.Or(1)
	}
	return moved
}

// Prolongable reports whether Prolong may move the deadline.
func (l *Lease) Prolongable() bool { return l.state.Load()&1 == 1 }

// ForbidProlonging lasts until the participant next extends the lease.
func (l *Lease) ForbidProlonging() { l.state.And(^1) }

// end is final.
func (l *Lease) end() { l.state.Store(0) }
