// Package alarm has a timer that rings on time even in a program whose goroutines keep every
// processor busy.
//
// In such a program a goroutine that the network wakes, or that is preempted, waits behind all the
// busy ones: for 20 s behind 2,000 of them on two processors. Only a goroutine that a timer wakes
// goes first. So while the program is busy, one timer-woken goroutine serves every alarm of the
// process, and also lets each read its socket. The rest of the time an alarm is an ordinary timer.
package alarm

import (
	"sync/atomic"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

// Alarm is safe for concurrent use, and takes no lock.
type Alarm struct {
	Calls
	timer   *time.Timer
	fake    bool         // it runs on a test's fake time, where nothing is ever late
	due     atomic.Int64 // a clock.Time
	serving atomic.Bool
}

// Calls are what an alarm calls. None should block, or run for more than a few milliseconds.
type Calls struct {
	// Ring may be called early, or twice at once. So it must see for itself what is due, and set the
	// alarm again.
	Ring func()
	// Poll, if set, is called every few milliseconds while the program is busy. It should do the work
	// of any goroutine that waits for the network.
	Poll func()
	// StandIn, if set, is called as often while a call of any alarm is held up. It must take no lock.
	StandIn func()
}

// New returns an alarm that is not set.
func New(calls Calls) *Alarm {
	a := &Alarm{Calls: calls, fake: clock.Fake()}
	a.due.Store(int64(clock.Never))
	a.timer = time.AfterFunc(time.Duration(clock.Never), func() {
		if !a.fake {
			process.noticeWait()
		}
		if a.fake || !process.busy.Load() {
			a.Ring()
		} else {
			process.serve() // this goroutine may have taken the place of the one that was to
		}
	})
	if !a.fake {
		process.add(a)
	}
	return a
}

// Set asks for a ring after d, in place of any earlier request.
func (a *Alarm) Set(d time.Duration) {
	if !a.fake {
		now := clock.Now()
		a.due.Store(int64(now.Add(min(d, clock.Never.Sub(now)))))
	}
	if a.fake || !process.busy.Load() {
		a.timer.Reset(d)
	}
}

// Close ends the alarm. A call may be under way, or about to begin.
func (a *Alarm) Close() {
	if !a.fake {
		process.remove(a)
	}
	a.timer.Stop()
}

// BeforeLock makes it unlikely that the caller is preempted in the next few milliseconds. Call it,
// with no lock held, before taking one that a ring or a poll needs. It does nothing unless the
// program is busy.
func BeforeLock() {
	if process.busy.Load() && !clock.Fake() {
		process.startTimeSlice()
	}
}

// serve reports false if the last call has yet to return.
func (a *Alarm) serve() bool {
	if a.serving.Swap(true) {
		return false
	}
	defer a.serving.Store(false)
	if a.Poll != nil {
		a.Poll()
	}
	if due := a.due.Load(); clock.Now() >= clock.Time(due) && a.due.CompareAndSwap(due, int64(clock.Never)) {
		a.Ring()
	}
	return true
}
