// Package latest passes values to subscribers that care only for the newest.
package latest

import (
	"context"
	"sync"
)

// Value is safe for concurrent use. The zero value has no subscribers.
type Value[T any] struct {
	mu          sync.Mutex
	subscribers map[chan T]struct{}
}

// Subscribe returns a channel that gets what is published from now on, until the context ends.
func (v *Value[T]) Subscribe(ctx context.Context) <-chan T {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.subscribers == nil {
		v.subscribers = map[chan T]struct{}{}
	}
	values := make(chan T, 1)
	v.subscribers[values] = struct{}{}
	context.AfterFunc(ctx, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(v.subscribers, values)
	})
	return values
}

// Publish never waits. It replaces any value that a subscriber has yet to take.
func (v *Value[T]) Publish(value T) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for values := range v.subscribers {
		select {
		case <-values:
		default:
		}
		values <- value
	}
}
