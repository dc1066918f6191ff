package child

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

const (
	// minKillMargin covers waking on a busy host, finding the tree and signalling it.
	minKillMargin = 25 * time.Millisecond
	// killMarginShare gives a longer lease a wider margin, since it can afford one.
	killMarginShare = 20
)

// killMargin returns how long before the end of a lease to start killing its tree.
func killMargin(remaining time.Duration) time.Duration {
	return max(minKillMargin, remaining/killMarginShare)
}

// fuse holds the time at which the tree is killed. It lives in memory that the guard shares, so
// an extension is one store: it cannot block, and wakes nobody.
type fuse struct{ at atomic.Int64 }

// light starts the fuse of a new lease, and returns the channel of its next renewal.
func (f *fuse) light(lease Lease) (renewed <-chan struct{}) {
	f.at.Store(0)
	return f.extend(lease)
}

// extend never shortens the fuse: time that a lease has granted stays granted until its release.
func (f *fuse) extend(lease Lease) (renewed <-chan struct{}) {
	renewed = lease.Renewed()
	now := clock.Now() // read first, so that a pause here errs on the early side
	remaining := lease.Remaining()
	f.at.Store(max(f.at.Load(), int64(now.Add(remaining-killMargin(remaining)))))
	return renewed
}

func (f *fuse) burnt() bool { return clock.Now() >= clock.Time(f.at.Load()) }

// watch returns a channel that is closed when the fuse has burnt, unless cancel is called first.
// The fuse is not read after cancel has returned.
func (f *fuse) watch() (burnt <-chan struct{}, cancel func()) {
	ctx, stop := context.WithCancel(context.Background())
	fired, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			if f.burnt() {
				close(fired)
				return
			}
			nap(ctx, clock.Time(f.at.Load()))
		}
	}()
	return fired, func() { stop(); <-done }
}

// shortNap is a nap on Go's clock. That stops in a suspend, so the nap is kept short.
func shortNap(ctx context.Context, until clock.Time) {
	clock.Sleep(ctx, min(until.Sub(clock.Now()), minKillMargin))
}
