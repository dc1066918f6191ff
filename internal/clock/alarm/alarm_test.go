package alarm

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnFakeTimeItIsAnOrdinaryTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rang := make(chan time.Time, 10)
		a := New(Calls{Ring: func() { rang <- time.Now() }, Poll: func() { t.Error("polled") }})
		start := time.Now()
		a.Set(time.Second)
		a.Set(2 * time.Second)
		if at := (<-rang).Sub(start); at != 2*time.Second {
			t.Errorf("rang after %v", at)
		}
		a.Set(time.Second)
		a.Close()
		if time.Sleep(time.Minute); len(rang) > 0 {
			t.Error("rang after Close")
		}
	})
}

// The spinners stop only once the alarm has been polled many times. One turn of the run queue takes
// at least 20 s, so they give up unless the polls go ahead of it.
func TestItIsServedAheadOfBusyGoroutinesAndCalmsDownAfterThem(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const enough = 10
	var polls, rings atomic.Int64
	var a *Alarm
	a = New(Calls{Ring: func() {
		rings.Add(1)
		a.Set(time.Millisecond)
	}, Poll: func() { polls.Add(1) }})
	defer a.Close()
	a.Set(0)

	var spinners sync.WaitGroup
	giveUp := time.Now().Add(30 * time.Second)
	for range 2000 {
		spinners.Go(func() {
			for polls.Load() < enough && time.Now().Before(giveUp) { //nolint:revive // It spins.
			}
		})
	}
	if spinners.Wait(); time.Now().After(giveUp) {
		t.Fatalf("only %d polls", polls.Load())
	}

	for giveUp = time.Now().Add(time.Minute); process.busy.Load(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatal("the program still counts as busy")
		}
	}
	for before := rings.Load(); rings.Load() < before+enough; time.Sleep(time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatal("the alarm no longer rings")
		}
	}
}
