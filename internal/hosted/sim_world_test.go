package hosted_test

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // the simulator keeps little, and makes much garbage
	m.Run()
}

// world runs machines against a simulated server, on one goroutine and fake time. A seed fixes all of it.
type world struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	now    time.Duration
	events events
	count  int

	server    *server
	processes []*process
	rideOut   time.Duration // the server's default
	latency   time.Duration // the most that a message takes, unless it is held up
	mishaps   float64       // the chance that a message is lost, and again that it is held up
	skew      time.Duration // the most that a wall clock is wrong by
	saves     bool          // the work uses checkpoints

	shards map[shardID]*shardState
	terms  []*work
	log    strings.Builder
}

func newWorld(t *testing.T, seed uint64, confirms bool) *world {
	w := &world{
		t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 1)), shards: map[shardID]*shardState{},
		rideOut: 8 * time.Second, latency: 5 * time.Millisecond,
	}
	if w.server = newServer(w, confirms); confirms {
		w.rideOut = 3 * time.Second
	}
	return w
}

// bothKinds runs a test on an engine whose holders renew by writing, and on one where they confirm.
func bothKinds(t *testing.T, test func(*world)) {
	t.Helper()
	t.Run("writes", func(t *testing.T) { test(newWorld(t, 1, false)) })
	t.Run("confirms", func(t *testing.T) { test(newWorld(t, 1, true)) })
}

type event struct {
	at    time.Duration
	order int
	run   func()
}

type events []event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)   { *e = append(*e, x.(event)) }

func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].order < e[j].order
}

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func (w *world) after(delay time.Duration, run func()) {
	w.count++
	heap.Push(&w.events, event{w.now + max(delay, 0), w.count, run})
}

func (w *world) run(span time.Duration) {
	w.t.Helper()
	end, burst := w.now+span, 0
	for len(w.events) > 0 && w.events[0].at <= end {
		next := heap.Pop(&w.events).(event)
		if burst++; next.at > w.now {
			burst = 0
		} else if burst > 100_000 {
			w.fail("time stands still")
		}
		w.now = next.at
		next.run()
	}
	w.now = end
}

// until runs until something holds.
func (w *world) until(what string, limit time.Duration, holds func() bool) {
	w.t.Helper()
	start := w.now
	for !holds() {
		if w.now-start > limit {
			w.fail("gave up after %v waiting until %s", limit, what)
		}
		w.run(10 * time.Millisecond)
	}
}

func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit) + 1))
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

func (w *world) note(format string, args ...any) {
	fmt.Fprintf(&w.log, "%9.3f %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	lines := strings.Split(w.log.String(), "\n")
	w.t.Fatalf("seed %d, at %v: %s\n%s", w.seed, w.now, fmt.Sprintf(format, args...), strings.Join(lines[max(0, len(lines)-*logLines):], "\n"))
}
