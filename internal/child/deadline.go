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

// killTime returns when to start killing a tree that must be dead by deadline.
func killTime(deadline, now clock.Time) clock.Time {
	return deadline.Add(-max(minKillMargin, deadline.Sub(now)/killMarginShare))
}

// fuse holds the time at which the tree is killed. It lives in memory that the guard shares, so
// an extension is one store: it cannot block, and wakes nobody.
type fuse struct{ at atomic.Int64 }

func (f *fuse) light(deadline clock.Time) { f.at.Store(int64(killTime(deadline, clock.Now()))) }

// extend never shortens the fuse: time that a lease has granted stays granted until its release.
func (f *fuse) extend(deadline clock.Time) {
	f.at.Store(max(f.at.Load(), int64(killTime(deadline, clock.Now()))))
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
	select {
	case <-time.After(min(until.Sub(clock.Now()), minKillMargin)):
	case <-ctx.Done():
	}
}
