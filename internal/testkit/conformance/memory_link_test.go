package conformance

import (
	"context"
	"sync"
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
)

// memoryLink is one node's way to an engine in memory. Like a [testserver.Proxy] it can hold back
// requests or answers, but it has no socket, and so works on fake time.
type memoryLink struct {
	server engine.Engine

	mu                          sync.Mutex
	holdsRequests, holdsAnswers bool
}

func (l *memoryLink) hold(requests, answers bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.holdsRequests, l.holdsAnswers = requests, answers
}

func (l *memoryLink) Cut()         { l.hold(true, true) }
func (l *memoryLink) HoldAnswers() { l.hold(false, true) }
func (l *memoryLink) Heal()        { l.hold(false, false) }

// travel takes a millisecond, and longer while held is set.
func (l *memoryLink) travel(ctx context.Context, held *bool) error {
	for delay := time.Millisecond; clock.Sleep(ctx, delay); delay = 50 * time.Millisecond {
		l.mu.Lock()
		arrived := !*held
		l.mu.Unlock()
		if arrived {
			return nil
		}
	}
	return ctx.Err()
}

func overLink[T any](ctx context.Context, l *memoryLink, call func() (T, error)) (result T, err error) {
	if err := l.travel(ctx, &l.holdsRequests); err != nil {
		return result, err
	}
	answer, err := call()
	if err := l.travel(ctx, &l.holdsAnswers); err != nil {
		return result, err
	}
	return answer, err
}

func (l *memoryLink) send(ctx context.Context, call func() error) error {
	_, err := overLink(ctx, l, func() (struct{}, error) { return struct{}{}, call() })
	return err
}

func (l *memoryLink) Open(cluster string) (engine.Store, error) {
	store, err := l.server.Open(cluster)
	if confirmer, ok := store.(engine.Confirmer); ok {
		return linkedConfirmer{linkedStore{store, l}, confirmer}, err
	}
	return linkedStore{store, l}, err
}

type linkedStore struct {
	engine.Store
	link *memoryLink
}

func (s linkedStore) Read(ctx context.Context, name string) (engine.Record, error) {
	return overLink(ctx, s.link, func() (engine.Record, error) { return s.Store.Read(ctx, name) })
}

func (s linkedStore) Swap(ctx context.Context, old, next engine.Record) (engine.Record, error) {
	return overLink(ctx, s.link, func() (engine.Record, error) { return s.Store.Swap(ctx, old, next) })
}

func (s linkedStore) Delete(ctx context.Context, old engine.Record) error {
	return s.link.send(ctx, func() error { return s.Store.Delete(ctx, old) })
}

func (s linkedStore) Watch(ctx context.Context, scope engine.Scope, see func(engine.Update)) error {
	return s.link.send(ctx, func() error {
		return s.Store.Watch(ctx, scope, func(update engine.Update) {
			if s.link.travel(ctx, &s.link.holdsAnswers) == nil {
				see(update)
			}
		})
	})
}

type linkedConfirmer struct {
	linkedStore
	server engine.Confirmer
}

func (s linkedConfirmer) Confirm(ctx context.Context, record engine.Record) error {
	return s.link.send(ctx, func() error { return s.server.Confirm(ctx, record) })
}

func (s linkedConfirmer) Silence(ctx context.Context, record engine.Record) (time.Duration, error) {
	return overLink(ctx, s.link, func() (time.Duration, error) { return s.server.Silence(ctx, record) })
}

func (s linkedConfirmer) Announce(ctx context.Context, process string) error {
	return s.link.send(ctx, func() error { return s.server.Announce(ctx, process) })
}

func (s linkedConfirmer) Absence(ctx context.Context, process string) (time.Duration, error) {
	return overLink(ctx, s.link, func() (time.Duration, error) { return s.server.Absence(ctx, process) })
}
