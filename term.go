package caucus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// ErrTermEnded is in the [context.Cause] of a term's context when the cluster ended the term, and in
// the error of a checkpoint that came too late. Work that returns it stands again.
var ErrTermEnded = errors.New("the term has ended")

var errLapsing = termEnded(election.Lapsing)

func termEnded(reason *pb.Reason) error {
	if reason.GetDetail() == "" {
		return fmt.Errorf("%w: %s", ErrTermEnded, causeOf(reason.GetCause()))
	}
	return fmt.Errorf("%w: %s (%s)", ErrTermEnded, causeOf(reason.GetCause()), reason.GetDetail())
}

// Term is one unbroken period in which a node leads an election, or owns a shard. It is safe for
// concurrent use.
type Term struct {
	node  *Node
	claim *election.Term
	lease *sharedLease

	ctx workContext
	end context.CancelCauseFunc

	retired     atomic.Bool // the work has returned
	recoveredAt atomic.Pointer[time.Time]
	unanswered  chan struct{} // holds a value for each checkpoint operation that is on its way

	reserveMu sync.Mutex // the backend never takes it
	reserved  clock.Time
}

// workContext ends when a term's work must stop. A busy program can delay any timer, so it reads the
// clock whenever it is asked. Deriving a context asks too.
type workContext struct {
	context.Context
	term *Term
}

func (c *workContext) Done() <-chan struct{} {
	c.term.stopIfLapsing()
	return c.Context.Done()
}

func (c *workContext) Err() error {
	c.term.stopIfLapsing()
	return c.Context.Err()
}

func (t *Term) stopIfLapsing() {
	if t.ctx.Context.Err() == nil && !t.lasts(t.StopTime()) {
		t.end(errLapsing)
	}
}

// Token returns the term's fencing token. It is above that of every earlier term of the same
// election and shard, and below 2^53.
func (t *Term) Token() uint64 { return t.claim.Token }

// Election returns the name of the term's election.
func (t *Term) Election() string { return t.claim.Election }

// Shard returns the number of the term's shard, from 0. An [Election] has only shard 0.
func (t *Term) Shard() int { return t.claim.Shard }

// StopTime returns how long before the deadline, at the latest, the work is told to stop.
func (t *Term) StopTime() time.Duration { return t.claim.Lease.StopTime }

// Valid reports whether the node holds the lease at this instant. It reads the clock, so it is
// right after a pause or a suspend, and it takes no lock. It stays true while the work stops.
func (t *Term) Valid() bool { return t.lasts(0) }

// lasts reports whether Remaining is above d.
func (t *Term) lasts(d time.Duration) bool {
	deadline := t.claim.Deadline()
	return !t.retired.Load() && t.node.clock() < deadline.Add(-d)
}

// Remaining returns how long the lease lasts if it is not renewed again, or 0.
func (t *Term) Remaining() time.Duration {
	deadline := t.claim.Deadline()
	if t.retired.Load() {
		return 0
	}
	return max(0, deadline.Sub(t.node.clock()))
}

// Renewed returns a channel that is closed when the deadline may next have moved, as it does at each
// renewal. Call it before Remaining, so as to miss no change.
func (t *Term) Renewed() <-chan struct{} { return t.lease.nextChange() }

// Reserve returns a time for which no other term can begin, even if this one ends sooner. Use it
// to vouch for the lead to another process. It returns 0 once the work has been told to stop.
func (t *Term) Reserve() time.Duration {
	t.reserveMu.Lock()
	defer t.reserveMu.Unlock()
	if t.ctx.Err() != nil {
		return 0
	}
	deadline := t.claim.Deadline()
	t.reserved = max(t.reserved, deadline)
	if t.node.guard != nil {
		t.node.guard.Reserve(deadline)
	}
	return max(0, deadline.Sub(t.node.clock()))
}

// SetBusy says whether the work is in the middle of something. While it is, the term is not moved,
// even by a transfer or a drain. It still ends if the node fails, withdraws or turns unhealthy. SetBusy
// reports whether the term goes on, so that the work can check and become busy in one step.
func (t *Term) SetBusy(busy bool) bool {
	return t.ctx.Err() == nil && t.node.backend.SetBusy(t.claim, busy) && t.ctx.Err() == nil
}

// finish makes the term invalid for good, waits out what Reserve has promised, and releases it.
func (t *Term) finish(failure error) {
	t.reserveMu.Lock()
	t.end(ErrTermEnded)
	t.retired.Store(true)
	reserved := t.reserved
	t.reserveMu.Unlock()
	t.lease.remove(t)
	for t.node.clock() < reserved { // timers and leases run on different clocks
		time.Sleep(reserved.Sub(t.node.clock()))
	}
	t.node.backend.Finish(t.claim, failure)
}
