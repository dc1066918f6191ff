// Package logqueue puts a queue between a logger and its handler. The handler is a user's code, which
// may block or call back, while lines are logged under locks that renewals need.
package logqueue

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"
)

const (
	backlog = 1024
	// flushTime is how long Close waits for a handler that may never return.
	flushTime = time.Second
)

type queue struct {
	target  slog.Handler
	lines   chan line
	dropped atomic.Uint64
	debug   atomic.Bool // the target wanted debug lines when it was last asked

	closing, closed chan struct{}
}

type line struct {
	from   *handler
	record slog.Record
}

// New returns a logger that never blocks and never calls target on the caller's goroutine, and the
// function to call once when logging is over. Lines that do not fit the queue are dropped and counted.
// A nil target discards everything.
func New(target *slog.Logger) (logger *slog.Logger, flush func()) {
	if target == nil || target.Handler() == slog.DiscardHandler {
		return slog.New(slog.DiscardHandler), func() {}
	}
	q := &queue{target: target.Handler(), lines: make(chan line, backlog), closing: make(chan struct{}), closed: make(chan struct{})}
	q.debug.Store(q.target.Enabled(context.Background(), slog.LevelDebug))
	go q.run()
	return slog.New(&handler{queue: q}), q.close
}

func (q *queue) run() {
	defer close(q.closed)
	for {
		select {
		case next := <-q.lines:
			q.write(next)
		case <-q.closing:
			for range len(q.lines) {
				q.write(<-q.lines)
			}
			return
		}
	}
}

func (q *queue) write(next line) {
	ctx := context.Background()
	if target := next.from.resolve(); target.Enabled(ctx, next.record.Level) {
		_ = target.Handle(ctx, next.record) // there is nowhere else to report it
	}
	if len(q.lines) > 0 {
		return
	}
	q.debug.Store(q.target.Enabled(ctx, slog.LevelDebug))
	if dropped := q.dropped.Swap(0); dropped > 0 {
		slog.New(q.target).Warn("the log could not keep up", "dropped", dropped)
	}
}

func (q *queue) close() {
	close(q.closing)
	select {
	case <-q.closed:
	case <-time.After(flushTime):
	}
}

// handler puts off even WithAttrs and WithGroup, since those too are the target's code.
type handler struct {
	*queue
	parent *handler
	derive func(slog.Handler) slog.Handler
}

func (h *handler) resolve() slog.Handler {
	if h.parent == nil {
		return h.target
	}
	return h.derive(h.parent.resolve())
}

func (h *handler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo || h.debug.Load()
}

func (h *handler) Handle(_ context.Context, record slog.Record) error {
	select {
	case h.lines <- line{h, record.Clone()}:
	default:
		h.dropped.Add(1)
	}
	return nil
}

func (h *handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &handler{h.queue, h, func(target slog.Handler) slog.Handler { return target.WithAttrs(slices.Clone(attrs)) }}
}

func (h *handler) WithGroup(name string) slog.Handler {
	return &handler{h.queue, h, func(target slog.Handler) slog.Handler { return target.WithGroup(name) }}
}
