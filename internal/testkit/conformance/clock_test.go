package conformance

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
)

const (
	probePause = 300 * time.Millisecond
	// stallAllowance is how much of any stall the nodes can notice.
	stallAllowance = 2 * probePause
	// slowAllowance replaces it after a slow probe, so that a lease then lasts for dozens of requests.
	slowAllowance = probePause / 2
	probeTimeout  = 5 * time.Second
	forGood       = 10_000 * time.Hour
)

// hostClock is the clock of the nodes' leases and of the tests' waits. It keeps real time, but stands
// still while the host is too busy to run this process or a server. So a starved host ends no term, and
// gets fewer requests until it has caught up. A fault that a test causes does not stop it, since the
// probes go straight to the servers.
var hostClock = steadyClock{limit: clock.Never}

type steadyClock struct {
	mu    sync.Mutex
	limit clock.Time // the real time at which it stops
	lost  time.Duration
	// stalled says that it stood still before the latest probes were answered.
	stalled atomic.Bool
}

func (c *steadyClock) now() clock.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return min(clock.Now(), c.limit).Add(-c.lost)
}

// runFor lets the clock run on for a span. It reads the time once, under the lock, or a pause in between
// would set the clock back.
func (c *steadyClock) runFor(span time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := clock.Now()
	stall := max(0, now.Sub(c.limit))
	c.lost, c.limit = c.lost+stall, now.Add(span)
	c.stalled.Store(stall > 0)
}

// stagger is the pause between the starts of two tests, which are what costs processor time. It is five
// times as long on a host that is falling behind.
func (c *steadyClock) stagger() {
	for range 5 {
		if await(c.now, 500*time.Millisecond, nil); !c.stalled.Load() {
			return
		}
	}
}

// keepPace lets the clock run only as long as all the servers answer, until the test ends.
func (c *steadyClock) keepPace(t *testing.T, servers []engine.Engine) {
	var probing sync.WaitGroup
	t.Cleanup(probing.Wait)
	probing.Go(func() {
		for clock.Sleep(t.Context(), probePause) {
			ctx, cancel := context.WithTimeout(t.Context(), probeTimeout)
			var round sync.WaitGroup
			began, allowance := time.Now(), stallAllowance
			for _, server := range servers {
				round.Go(func() { probe(ctx, server) })
			}
			round.Wait()
			if cancel(); time.Since(began) > stallAllowance-probePause {
				allowance = slowAllowance
			}
			c.runFor(allowance)
		}
		c.runFor(forGood)
		t.Logf("the host stalled for %v in all", c.lost.Round(time.Second))
	})
}

// probe opens a store of its own, so that it takes as long as a node does that has to reconnect. Only
// that delay matters.
func probe(ctx context.Context, server engine.Engine) {
	if store, err := server.Open("probe"); err == nil {
		_, _ = store.Read(ctx, engine.Default)
		store.Close()
	}
}

// await waits for a span of a clock's time, and reports whether done was closed first.
func await(now clock.Source, span time.Duration, done <-chan struct{}) bool {
	for end := now().Add(span); ; {
		select {
		case <-done:
			return true
		case <-time.After(max(end.Sub(now()), 50*time.Millisecond)):
			if now() >= end {
				return false
			}
		}
	}
}

// A clock that went back would make a term valid again after its successor had begun.
func TestSteadyClockNeverGoesBack(t *testing.T) {
	c := steadyClock{limit: clock.Never}
	var stalling sync.WaitGroup
	for range 4 {
		stalling.Go(func() {
			for i := range 5000 {
				before := c.now()
				c.runFor(time.Duration(i%3) * time.Microsecond)
				if back := before.Sub(c.now()); back > 0 {
					t.Errorf("it went back by %v", back)
					return
				}
			}
		})
	}
	stalling.Wait()
}
