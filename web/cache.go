package web

import (
	"maps"
	"sync"
	"time"
)

// answerLifetime bounds what clients can cost the lease: a status or a history takes the node's lock.
const answerLifetime = 250 * time.Millisecond

// cache lets all clients share one recent answer for each key.
type cache[T any] struct {
	mu      sync.Mutex
	answers map[string]*answer[T]
}

type answer[T any] struct {
	value   func() T
	version uint64
	taken   time.Time // zero while it is being taken
}

func (a *answer[T]) expired() bool { return !a.taken.IsZero() && time.Since(a.taken) >= answerLifetime }

// get returns the recent answer of the given version, or else calls take. If a new answer is needed and
// allowed is not nil, it is asked first; so it bounds how many answers are kept, too.
func (c *cache[T]) get(key string, version uint64, allowed func() bool, take func() T) (value T, ok bool) {
	c.mu.Lock()
	a := c.answers[key]
	if a == nil || a.expired() || a.version != version {
		if allowed != nil && !allowed() {
			c.mu.Unlock()
			return value, false
		}
		maps.DeleteFunc(c.answers, func(_ string, a *answer[T]) bool { return a.expired() })
		if c.answers == nil {
			c.answers = map[string]*answer[T]{}
		}
		a = &answer[T]{version: version}
		a.value = sync.OnceValue(func() T {
			defer func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				a.taken = time.Now()
			}()
			return take()
		})
		c.answers[key] = a
	}
	c.mu.Unlock()
	return a.value(), true
}
