package caucus

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
)

// sharedLease is what the terms on one lease have in common, so that a renewal costs the same for any
// number of them, and takes no lock.
type sharedLease struct {
	lease *election.Lease
	clock clock.Source

	changed atomic.Pointer[chan struct{}] // nil while nobody waits
	// alarm stops the terms in time even if the backend cannot, as when a goroutine that holds its lock
	// is waiting for a processor.
	alarm *time.Timer
	inUse atomic.Bool

	mu    sync.Mutex
	terms map[*Term]struct{}
}

// sharedLeaseOf may only be called by the listener.
func sharedLeaseOf(lease *election.Lease, source clock.Source) *sharedLease {
	shared, ok := lease.Handle.(*sharedLease)
	if !ok {
		shared = &sharedLease{lease: lease, clock: source, terms: map[*Term]struct{}{}}
		shared.alarm = time.AfterFunc(time.Duration(clock.Never), shared.ring)
		lease.Handle = shared
	}
	return shared
}

func (l *sharedLease) add(term *Term) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.terms[term] = struct{}{}
	if !l.inUse.Swap(true) {
		l.arm()
	}
}

func (l *sharedLease) remove(term *Term) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if delete(l.terms, term); len(l.terms) == 0 {
		l.inUse.Store(false)
		l.alarm.Stop()
		l.lease.ForbidProlonging() // if the node is held up, its successors need not wait for it
	}
}

func (l *sharedLease) untilStop() time.Duration {
	return l.lease.Deadline().Sub(l.clock()) - l.lease.StopTime
}

// arm sets the alarm again if it was preempted on the way, since it would then ring that much too late.
func (l *sharedLease) arm() {
	for late := true; late; {
		began := l.clock()
		l.alarm.Reset(l.untilStop())
		late = l.clock().Sub(began) > time.Millisecond
	}
}

func (l *sharedLease) renewed() {
	if l.inUse.Load() {
		l.arm()
	}
	l.announce()
}

func (l *sharedLease) ring() {
	if l.untilStop() > 0 && l.inUse.Load() {
		l.arm()
		return
	}
	l.mu.Lock()
	terms := slices.Collect(maps.Keys(l.terms))
	l.mu.Unlock()
	for _, term := range terms {
		term.stopIfLapsing()
	}
}

func (l *sharedLease) announce() {
	if changed := l.changed.Swap(nil); changed != nil {
		close(*changed)
	}
}

func (l *sharedLease) nextChange() <-chan struct{} {
	for {
		if changed := l.changed.Load(); changed != nil {
			return *changed
		}
		l.changed.CompareAndSwap(nil, new(make(chan struct{})))
	}
}
