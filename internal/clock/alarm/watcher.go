package alarm

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

const (
	// The run queue is tried this often. Trials are booked ahead, so that one that never gets a
	// processor does not end the series.
	trialGap    = 100 * time.Millisecond
	trialsAhead = 10
	// The program is busy from when a goroutine has been queued for longWait, until none has for calmAfter.
	longWait  = 60 * time.Millisecond
	calmAfter = time.Second
	// A process with more alarms than this holds a whole cluster, as a benchmark does. One goroutine
	// could not serve them all, so they stay ordinary timers.
	maxAlarms = 32

	// Between two rounds of serving comes a pause. In practice a round begins when a busy goroutine
	// is preempted, which is every 10 to 20 ms. A new time slice costs a hand-off between threads,
	// which is slow on an overloaded host, so the pause is kept several times longer than that.
	minPause        = 2 * time.Millisecond
	maxPause        = 80 * time.Millisecond
	pausePerHandOff = 8
	// Of the timers that fire together, only the last one's goroutine goes first. So spare timers
	// stand behind the one for the next round, and each round puts them all off.
	spares     = 48
	firstSpare = 30 * time.Millisecond
	spareGap   = 15 * time.Millisecond

	// Go preempts a goroutine after 10 ms. A round starts a new time slice well before that.
	sliceUse = 3 * time.Millisecond
	// maxThreads bounds the goroutines that are queued in startTimeSlice, each with a thread.
	maxThreads = 64
)

var process watcher

// watcher finds out when the program is busy, and serves the alarms while it is. It takes no lock,
// since any of its goroutines may be left waiting for seconds at any point.
type watcher struct {
	alarms sync.Map // of *Alarm
	count  atomic.Int64
	busy   atomic.Bool
	queued atomic.Bool // a trial is in the run queue

	// These hold a clock.Time.
	bookedUntil atomic.Int64
	expectedAt  atomic.Int64 // when the present trial joined the run queue, or the next one will
	waitedAt    atomic.Int64 // when a long wait was last seen
	servedAt    atomic.Int64

	handOff atomic.Int64 // a time.Duration, smoothed

	setUp   sync.Once
	next    *time.Timer
	spares  [spares]*time.Timer
	threads atomic.Int64
}

func (w *watcher) add(a *Alarm) {
	w.setUp.Do(func() {
		startCollector()
		w.next = time.AfterFunc(time.Duration(clock.Never), w.serve)
		for i := range w.spares {
			w.spares[i] = time.AfterFunc(time.Duration(clock.Never), w.serve)
		}
	})
	w.alarms.Store(a, nil)
	if w.count.Add(1) == 1 {
		w.expectTrial()
	}
	w.bookTrials()
}

// startCollector gets a young program's first collection of garbage over with. That one waits for the
// collector's goroutines to start, behind the busy ones, and meanwhile blocks all that allocates.
func startCollector() {
	const young = 16 << 20
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	if metrics.Read(allocated); allocated[0].Value.Uint64() < young {
		go runtime.GC()
	}
}

func (w *watcher) remove(a *Alarm) {
	if _, present := w.alarms.LoadAndDelete(a); present {
		w.count.Add(-1)
	}
}

func (w *watcher) bookTrials() {
	for now := clock.Now(); w.count.Load() > 0; {
		booked := w.bookedUntil.Load()
		at := max(clock.Time(booked), now).Add(trialGap)
		if at.Sub(now) > trialsAhead*trialGap {
			return
		}
		if w.bookedUntil.CompareAndSwap(booked, int64(at)) {
			time.AfterFunc(at.Sub(now), w.watch)
		}
	}
}

// watch is the periodic trial of a program that was not busy when the trial was booked.
func (w *watcher) watch() {
	if w.noticeWait(); w.busy.Load() {
		w.serve()
		return
	}
	w.bookTrials()
	defer time.AfterFunc(longWait, func() {
		w.noticeWait()
		w.serve()
	}).Stop()
	w.tryRunQueue()
}

func (w *watcher) tryRunQueue() {
	if !w.queued.Swap(true) {
		w.expectedAt.Store(int64(clock.Now()))
		runtime.Gosched()
		w.expectTrial()
		w.queued.Store(false)
	}
}

func (w *watcher) expectTrial() { w.expectedAt.Store(int64(clock.Now().Add(trialGap))) }

// noticeWait counts a trial that has not begun like one that is queued, since it is: another
// timer's goroutine has taken its place at the front.
func (w *watcher) noticeWait() {
	if now := clock.Now(); now.Sub(clock.Time(w.expectedAt.Load())) >= longWait*3/4 && w.count.Load() <= maxAlarms {
		w.waitedAt.Store(int64(now))
		w.busy.Store(true)
	}
}

// serve is one round. It is harmless to begin one late, or beside another.
func (w *watcher) serve() {
	now := clock.Now()
	if !w.busy.Load() || now.Sub(clock.Time(w.servedAt.Load())) < minPause/2 {
		return
	}
	w.servedAt.Store(int64(now))
	if w.noticeWait(); now.Sub(clock.Time(w.waitedAt.Load())) > calmAfter || w.count.Load() == 0 {
		w.calmDown()
		return
	}
	w.next.Stop()
	pause := min(max(pausePerHandOff*time.Duration(w.handOff.Load()), minPause), maxPause)
	for i, spare := range w.spares {
		spare.Reset(pause + firstSpare + time.Duration(i)*spareGap)
	}
	var sliceEnds clock.Time
	var heldUp bool
	for a := range w.alarms.Range {
		if asked := clock.Now(); asked > sliceEnds {
			w.startTimeSlice()
			began := clock.Now()
			w.handOff.Store((7*w.handOff.Load() + int64(min(began.Sub(asked), maxPause))) / 8)
			sliceEnds = began.Add(sliceUse)
		}
		heldUp = !a.(*Alarm).serve() || heldUp
	}
	for a := range w.alarms.Range {
		if standIn := a.(*Alarm).StandIn; heldUp && standIn != nil {
			standIn()
		}
	}
	w.next.Reset(pause)
	w.tryRunQueue()
}

func (w *watcher) calmDown() {
	w.expectTrial()
	w.busy.Store(false)
	w.bookTrials()
	for a := range w.alarms.Range {
		a.(*Alarm).timer.Reset(0) // it was not kept set meanwhile
	}
}

// startTimeSlice gives the caller a time slice of its own. A goroutine that goes first inherits the
// slice of the one before it, which has just used that up, so the runtime may preempt it at any
// moment, with whatever locks it holds. But one that is locked to its thread always wakes to a new slice.
func (w *watcher) startTimeSlice() {
	defer w.threads.Add(-1)
	if w.threads.Add(1) <= maxThreads {
		runtime.LockOSThread()
		time.Sleep(time.Nanosecond)
		runtime.UnlockOSThread()
	}
}
