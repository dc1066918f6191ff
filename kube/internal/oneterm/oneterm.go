// Package oneterm leads the way client-go does: for one term, after which the program exits.
//
// Code that was written for client-go may ignore its context, and count on that exit to stop it. So
// a caller must get control back before the lease ends, whatever its work is doing.
package oneterm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/caucus/caucus"
)

// requestTimeout bounds what is nice to have: an Event, or the release of the Lease.
const requestTimeout = 2 * time.Second

// ErrLost has the words of controller-runtime's error, for which people's alerts look.
var ErrLost = errors.New("leader election lost")

type termKey struct{}

// WithTerm returns a context in which [Term] finds the term.
func WithTerm(ctx context.Context, term *caucus.Term) context.Context {
	return context.WithValue(ctx, termKey{}, term)
}

// Term returns the context's term, or nil.
func Term(ctx context.Context) *caucus.Term {
	term, _ := ctx.Value(termKey{}).(*caucus.Term)
	return term
}

// Token returns the token of the context's term, or 0.
func Token(ctx context.Context) uint64 {
	if term := Term(ctx); term != nil {
		return term.Token()
	}
	return 0
}

// RideOut returns what client-go rides out at the given settings.
func RideOut(renewDeadline, retryPeriod time.Duration) (time.Duration, error) {
	if retryPeriod <= 0 || renewDeadline <= retryPeriod {
		return 0, fmt.Errorf("RenewDeadline (%v) must be above RetryPeriod (%v), and that above zero", renewDeadline, retryPeriod)
	}
	return renewDeadline - retryPeriod, nil
}

// Election is one attempt to lead the default election.
type Election struct {
	Node *caucus.Node
	// Lock only records the Events. With no identity of its own, it uses that of the Lease's holder.
	Lock resourcelock.LeaseLock
	// Work runs during the term. It may return early, and the term goes on.
	Work func(context.Context)
	// Release says that all is quiet once Work has returned. Otherwise the lease is left to run out.
	Release bool
}

// ending is how a term, or the wait for one, came to its end.
type ending struct {
	err error
	// The caller waits for each of pending, but no longer than until the deadline.
	pending  []<-chan struct{}
	deadline time.Time
}

// start runs f in the background, and returns a channel that is closed when it has returned.
func start(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}

// await waits for done while there is time left, and reports whether it came.
func await(done <-chan struct{}, left func() time.Duration) bool {
	for {
		select {
		case <-done:
			return true
		case <-time.After(left()):
			if left() <= 0 {
				return false
			}
		}
	}
}

// Run returns nil if ctx has ended, and [ErrLost] if the term ended first or the work outlived it.
// It closes the node, in the background if there is no time to wait.
func (e *Election) Run(ctx context.Context) error {
	standing, withdraw := context.WithCancel(ctx)
	defer withdraw()
	ended, closed := make(chan ending, 2), make(chan struct{})
	go func() {
		defer close(closed)
		err := e.Node.Lead(standing, func(ctx context.Context, term *caucus.Term) error {
			end, release := e.serve(WithTerm(ctx, term), term, withdraw)
			if release {
				end.pending = append(end.pending, closed)
			}
			if ended <- end; !release {
				await(nil, term.Remaining)
			}
			return nil
		})
		if ctx.Err() != nil {
			err = nil
		}
		// This second ending is read only if there was no term.
		ended <- ending{err, []<-chan struct{}{closed}, time.Now().Add(requestTimeout)}
		_ = e.Node.Close()
	}()
	end := <-ended
	for _, done := range end.pending {
		await(done, func() time.Duration { return time.Until(end.deadline) })
	}
	return end.err
}

func (e *Election) serve(ctx context.Context, term *caucus.Term, withdraw func()) (end ending, release bool) {
	var found bool
	announced := start(func() { found = e.announce(context.WithoutCancel(ctx)) })
	returned := start(func() { e.Work(ctx) })
	<-ctx.Done()
	withdraw()
	if cause := context.Cause(ctx); errors.Is(cause, caucus.ErrTermEnded) {
		end.err = fmt.Errorf("%w: %w", ErrLost, cause)
	}
	// Half of the stop time is kept for the program to exit in.
	spare := func() time.Duration { return term.Remaining() - term.StopTime()/2 }
	if release = e.Release && await(returned, spare); e.Release && !release && end.err == nil {
		end.err = fmt.Errorf("%w: the work has not stopped in time", ErrLost)
	}
	end.deadline = time.Now().Add(min(spare(), requestTimeout))
	end.pending = append(end.pending, start(func() {
		if <-announced; found {
			e.Lock.RecordEvent("stopped leading")
		}
	}))
	return end, release
}

// announce records the first Event, and reports whether the Lease that Events refer to was found.
func (e *Election) announce(ctx context.Context) bool {
	if e.Lock.Client == nil || e.Lock.LockConfig.EventRecorder == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	record, _, err := e.Lock.Get(ctx)
	if err != nil {
		return false
	}
	e.Lock.LockConfig.Identity = cmp.Or(e.Lock.LockConfig.Identity, record.HolderIdentity)
	e.Lock.RecordEvent("became leader")
	return true
}
