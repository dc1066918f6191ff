// Package simulator runs whole clusters of the built-in engine's real code, with its scheduler and
// routing, on simulated clocks, links and disks. Everything follows from one seed, so any failure can
// be replayed.
package simulator

import (
	"bytes"
	"container/heap"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/election"
)

// World is a cluster and all around it. Its time is true time, which no node can read.
type World struct {
	Now    time.Duration
	Hosts  []*Host
	Listed []string       // the list of peers that a member gets when it starts, unless it has its own
	Terms  []*Term        // in the order in which they began
	Seen   map[string]int // how often each kind of fault has taken effect

	Elections      []Election // that every node stands in
	Grace, RideOut time.Duration
	MinLog         int       // bytes before a log is compacted; 0 for the product's default
	Trace          io.Writer // gets a line for each event of note; may be nil

	Network
	oracle

	random  *rand.Rand
	events  eventQueue
	spare   []*event
	counter uint64
	failure error
	onWrite func(*Host) // called as each write begins; may be nil
}

// Election is one that the nodes of a world stand in.
type Election struct {
	Name   string
	Shards int
	// SaveEvery is how often its work writes a checkpoint; 0 for never.
	SaveEvery time.Duration
}

// NewWorld returns members with the given names, none started, joined by links with no delay.
func NewWorld(seed uint64, names ...string) *World {
	w := &World{
		Listed: slices.Clone(names), Grace: 10 * time.Second, Elections: []Election{{Name: election.Default, Shards: 1}},
		Seen: map[string]int{}, random: rand.New(rand.NewPCG(seed, 0)), oracle: oracle{shards: map[shardID]*shardRecord{}},
	}
	for _, name := range names {
		w.AddMember(name).Disk.Init()
	}
	return w
}

// Host returns the host with that name, or nil.
func (w *World) Host(name string) *Host {
	for _, host := range w.Hosts {
		if host.Name == name {
			return host
		}
	}
	return nil
}

// After runs action once delay has passed.
func (w *World) After(delay time.Duration, action func()) { w.post(delay).action = action }

// Run lets time pass, and returns the first broken promise.
func (w *World) Run(span time.Duration) error {
	_, err := w.RunUntil(span, func() bool { return false })
	return err
}

// RunUntil lets time pass until done reports true, which it is asked after every step.
func (w *World) RunUntil(limit time.Duration, done func() bool) (bool, error) {
	end := w.Now + limit
	for w.failure == nil && !done() {
		if len(w.events) == 0 || w.events[0].at > end {
			w.Now = end
			return false, nil
		}
		next := heap.Pop(&w.events).(*event)
		w.Now = next.at
		next.happen()
		*next = event{packet: packet{data: next.data[:0]}}
		w.spare = append(w.spare, next)
	}
	return w.failure == nil, w.failure
}

func (w *World) fail(format string, args ...any) {
	if w.failure == nil {
		w.failure = fmt.Errorf("at %v: %s", w.Now, fmt.Sprintf(format, args...))
	}
}

func (w *World) tracef(format string, args ...any) {
	if w.Trace != nil {
		fmt.Fprintf(w.Trace, "%10.4f  %s\n", w.Now.Seconds(), fmt.Sprintf(format, args...))
	}
}

// logger sends a node's log to the trace.
func (w *World) logger(h *Host) *slog.Logger {
	if w.Trace == nil {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(logLines{h}, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
			return slog.Attr{}
		}
		return a
	}}))
}

type logLines struct{ host *Host }

func (l logLines) Write(line []byte) (int, error) {
	l.host.world.tracef("  %s logs %s", l.host.Name, bytes.TrimSpace(line))
	return len(line), nil
}

// upTo draws a duration from zero to limit.
func (w *World) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit) + 1))
}

func (w *World) chance(probability float64) bool {
	return probability > 0 && w.random.Float64() < probability
}

// befalls draws whether a fault takes effect, and counts it if so.
func (w *World) befalls(fault string, probability float64) bool {
	if !w.chance(probability) {
		return false
	}
	w.Seen[fault]++
	return true
}

// event is an action, a packet's arrival, or else a process's timer.
type event struct {
	at    time.Duration
	order uint64

	action func()
	packet
	timer *process
}

func (e *event) happen() {
	switch {
	case e.action != nil:
		e.action()
	case e.to != nil:
		e.to.arrive(e.order, e.packet)
	default:
		e.timer.ring(e.at)
	}
}

func (w *World) post(delay time.Duration) *event {
	var e *event
	if last := len(w.spare) - 1; last >= 0 {
		e, w.spare = w.spare[last], w.spare[:last]
	} else {
		e = new(event)
	}
	w.counter++
	e.at, e.order = w.Now+delay, w.counter
	heap.Push(&w.events, e)
	return e
}

type eventQueue []*event

func (q eventQueue) Len() int      { return len(q) }
func (q eventQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *eventQueue) Push(e any)   { *q = append(*q, e.(*event)) }

func (q eventQueue) Less(i, j int) bool {
	return q[i].at < q[j].at || q[i].at == q[j].at && q[i].order < q[j].order
}

func (q *eventQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
