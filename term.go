package caucus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/tenure"
)

// ErrTermEnded is in the [context.Cause] of a term's context when the cluster ended the term.
// The work may return it, as it may its context's error, to stand again.
var ErrTermEnded = errors.New("the term has ended")

// Term is one unbroken period in which a node leads. It is safe for concurrent use.
type Term struct {
	token    uint64
	now      clock.Source
	deadline atomic.Int64 // a clock.Time

	ctx context.Context // ends when the work must stop
	end context.CancelCauseFunc

	// alarm ends ctx in time even if the keeper is stuck, say in a logger that blocks.
	alarm *time.Timer

	mu       sync.Mutex
	renewed  chan struct{}
	reserved clock.Time
	retired  bool
}

func newTerm(parent context.Context, token uint64, now clock.Source) *Term {
	t := &Term{token: token, now: now}
	t.ctx, t.end = context.WithCancelCause(parent)
	t.alarm = time.AfterFunc(time.Duration(clock.Never), func() { t.stop(tenure.Failover) })
	return t
}

// Token returns the term's fencing token. It is above that of every earlier term, and below 2^53.
func (t *Term) Token() uint64 { return t.token }

// Valid reports whether the node holds the lease at this instant. It reads the clock, so it is
// right after a pause or a suspend, and it takes no lock. It stays true while the work stops.
func (t *Term) Valid() bool { return t.Remaining() > 0 }

// Remaining returns how long the lease lasts if it is not renewed again, or 0.
func (t *Term) Remaining() time.Duration {
	deadline := clock.Time(t.deadline.Load())
	return max(0, deadline.Sub(t.now()))
}

// Renewed returns a channel that is closed when the lease is next extended. Call it before
// Remaining, so as to miss no renewal.
func (t *Term) Renewed() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.renewed == nil {
		t.renewed = make(chan struct{})
	}
	return t.renewed
}

// Reserve returns a time for which no other term can begin, even if this one ends sooner. Use it
// to vouch for the lead to another process. It returns 0 once the work has been told to stop.
func (t *Term) Reserve() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return 0
	}
	t.reserved = clock.Time(t.deadline.Load())
	return max(0, t.reserved.Sub(t.now()))
}

// follow brings the term up to date with its keeper.
func (t *Term) follow(hold tenure.Hold) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if hold.Ending != tenure.NoCause && t.ctx.Err() == nil {
		t.stop(hold.Ending)
	}
	if t.retired || t.deadline.Swap(int64(hold.Deadline)) == int64(hold.Deadline) {
		return
	}
	t.alarm.Reset(t.Remaining() - hold.Notice)
	if t.renewed != nil {
		close(t.renewed)
		t.renewed = nil
	}
}

func (t *Term) stop(cause tenure.Cause) { t.end(fmt.Errorf("%w: %v", ErrTermEnded, cause)) }

// retire makes the term invalid for good, and waits out what Reserve has promised.
func (t *Term) retire() {
	t.mu.Lock()
	t.end(ErrTermEnded)
	t.alarm.Stop()
	t.retired = true
	t.deadline.Store(0)
	reserved := t.reserved
	t.mu.Unlock()
	time.Sleep(reserved.Sub(t.now()))
}
