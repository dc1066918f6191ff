package guard

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/job/cpu"
)

// watchdog strikes each tree when its time comes. Each of its threads does the whole job alone,
// without a lock or the help of another thread, so it is enough that one of them gets to run.
type watchdog struct {
	threads []*watcher
	mu      sync.Mutex // orders changes to watches
	watches atomic.Pointer[[]*watch]
	// reviews counts the changes that may have brought a term's end forward.
	reviews atomic.Uint64
}

// watcher is one thread of a watchdog.
type watcher struct {
	alarm *alarm
	// wakeAt is when it next looks at the watches, and Never while it is looking.
	wakeAt instant
}

// watch is one time to strike, which renewals may move later.
type watch struct {
	at     func() clock.Time
	strike func()
	cancel func()
	// check marks a health check's time-out. No term rests on it, so it wakes no phased alarm.
	check bool
	// struck is closed after the strike.
	struck      chan struct{}
	begun, done atomic.Bool
}

// expired reports whether the time has come, even if a renewal has moved it since the strike.
func (w *watch) expired() bool { return w.begun.Load() || clock.Now() >= w.at() }

func startWatchdog(class cpu.Class) (*watchdog, error) {
	alarms, err := newAlarms(class)
	if err != nil {
		return nil, err
	}
	d := new(watchdog)
	d.watches.Store(new([]*watch))
	for _, alarm := range alarms {
		thread := &watcher{alarm: alarm}
		d.threads = append(d.threads, thread)
		go d.patrol(thread)
	}
	return d, nil
}

func (d *watchdog) watch(at func() clock.Time, strike func(), check bool) *watch {
	w := &watch{at: at, strike: strike, check: check, struck: make(chan struct{})}
	w.cancel = func() {
		d.change(func(all []*watch) []*watch {
			return slices.DeleteFunc(all, func(other *watch) bool { return other == w })
		})
	}
	d.change(func(all []*watch) []*watch { return append(all, w) })
	d.review(at(), check)
	return w
}

// review has the watches looked at again, by each thread that would sleep past the given time.
func (d *watchdog) review(by clock.Time, check bool) {
	if !check {
		d.reviews.Add(1)
	}
	for _, thread := range d.threads {
		if by < thread.wakeAt.get() && (!check || !thread.alarm.phased()) {
			thread.alarm.interrupt()
		}
	}
}

func (d *watchdog) change(edit func([]*watch) []*watch) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.watches.Store(new(edit(slices.Clone(*d.watches.Load()))))
}

func (d *watchdog) patrol(thread *watcher) {
	thread.alarm.bind()
	for {
		thread.wakeAt.Store(int64(clock.Never))
		reviews, now := d.reviews.Load(), clock.Now()
		nextEnd, nextCheck := clock.Never, clock.Never
		var struck []*watch
		for _, w := range *d.watches.Load() {
			switch at := w.at(); {
			case w.done.Load():
			case at > now && w.check:
				nextCheck = min(nextCheck, at)
			case at > now:
				nextEnd = min(nextEnd, at)
			default:
				w.begun.Store(true)
				w.strike()
				struck = append(struck, w)
			}
		}
		for _, w := range struck { // only now, so that cleaning up after one tree delays no other
			if w.done.CompareAndSwap(false, true) {
				close(w.struck)
			}
		}
		next := nextEnd
		if !thread.alarm.phased() {
			d.postpone(nextEnd, reviews)
			next = min(nextEnd, nextCheck)
		}
		thread.wakeAt.Store(int64(next))
		thread.alarm.sleep(next)
	}
}

// postpone moves the phased alarms on to a later end, as their own threads would on waking. They are
// many, and waking them for each lease would take a real share of a small CPU limit.
//
// A review since the end was worked out may have brought it forward. One that comes later sees the new wakeAt.
func (d *watchdog) postpone(end clock.Time, reviews uint64) {
	for _, thread := range d.threads {
		was := thread.wakeAt.get()
		if thread.alarm.phased() && was < end && d.reviews.Load() == reviews && thread.wakeAt.CompareAndSwap(int64(was), int64(end)) {
			d.setAlarm(thread, end, reviews)
		}
	}
}

// setAlarm sets another thread's alarm. It wakes that thread if an earlier setting may have been overwritten.
func (d *watchdog) setAlarm(thread *watcher, end clock.Time, reviews uint64) {
	if thread.alarm.set(end); d.reviews.Load() != reviews || thread.wakeAt.get() != end {
		thread.alarm.interrupt()
	}
}
