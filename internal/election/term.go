package election

import (
	"sync/atomic"

	"github.com/caucus/caucus/internal/clock"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// Term is a claim that this process acts on. Its exported fields never change, and they and
// Deadline are safe for concurrent use.
type Term struct {
	Election string
	Shard    int
	Token    uint64
	Lease    *Lease
	// Handle is the listener's own, as in [Lease]. It may set it in Begin.
	Handle any

	limit atomic.Int64 // clock.Never, until renewals stop counting for this term

	began      clock.Time
	ending     *pb.Reason // set once the work has been told to stop
	renewUntil clock.Time // the end of the grace, once it has
	busy       bool
	released   bool
}

// Deadline returns the instant until which the term may act. It takes no lock.
func (t *Term) Deadline() clock.Time {
	// The limit is set before the lease moves past it, so it must be read second.
	deadline := t.Lease.Deadline()
	return min(deadline, clock.Time(t.limit.Load()))
}

func (t *Term) frozen() bool { return clock.Time(t.limit.Load()) != clock.Never }

// freeze keeps the deadline from ever passing limit.
func (t *Term) freeze(limit clock.Time) { t.limit.Store(int64(min(limit, t.Deadline()))) }

// Leader names a shard's holder. It may be stale, so never act on it. It is zero if none is known.
type Leader struct {
	Name, Advertise string
	Token           uint64
	Cause           pb.Cause // why the lead last changed hands
	Detail          string
}

// Listener hears what a participant decides. Its methods are called one at a time, under the
// backend's lock. They must not block, run a user's code or call the backend.
type Listener interface {
	// Begin starts a term. The listener must in time report it finished, whatever becomes of it.
	Begin(*Term)
	// Stop tells a term's work to stop. It comes at most once for a term.
	Stop(*Term, *pb.Reason)
	// Renewed follows each extension of a lease. After [Lease.Prolong] it is called with no lock held,
	// and must take none.
	Renewed(*Lease)
	// Cut follows when a term's deadline has been brought forward to now.
	Cut(*Term)
	// Leader follows each change of holder in an election that the participant follows.
	Leader(election string, shard int, leader Leader)
	// Refused says that the process cannot stand in an election, and no longer tries to.
	Refused(election string, err error)
	// Failed says that the node can never lead again, and why. Its terms have been told to stop.
	Failed(err error)
}
