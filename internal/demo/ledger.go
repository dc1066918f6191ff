package demo

import (
	"slices"
	"sync"
	"time"

	"github.com/caucus/caucus"
)

// ledger is every term as its own holder lived it. The nodes share one clock here, so it can show
// what no real cluster can: whether two terms overlapped.
type ledger struct {
	opened time.Time

	mu      sync.Mutex
	terms   []term
	changed chan struct{}
}

// term runs from Since to Until, while its work does. Its holder could have acted until claimed.
type term struct {
	caucus.Leadership
	claimed time.Time
}

func (l *ledger) begin(leader string, token uint64, cause caucus.Cause) (entry int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.terms = append(l.terms, term{Leadership: caucus.Leadership{Leader: leader, Token: token, Cause: cause, Since: time.Now()}})
	l.announce()
	return len(l.terms) - 1
}

func (l *ledger) claim(entry int, until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.terms[entry].claimed = until
}

func (l *ledger) end(entry int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.terms[entry].Until = time.Now()
	l.announce()
}

func (l *ledger) announce() {
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// nextChange returns a channel that is closed when a term next begins or ends.
func (l *ledger) nextChange() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.changed
}

func (l *ledger) read() history {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.terms)
}

// history is terms in the order in which they began.
type history []term

// current returns the term under way, or the zero Leadership.
func (h history) current() caucus.Leadership {
	if len(h) == 0 || !h[len(h)-1].Until.IsZero() {
		return caucus.Leadership{}
	}
	return h[len(h)-1].Leadership
}

// overlap adds up how long earlier claims reached into the terms from the given one on.
func (h history) overlap(from int) (total time.Duration) {
	for i := from; i < len(h); i++ {
		for _, earlier := range h[:i] {
			total += max(0, earlier.claimed.Sub(h[i].Since))
		}
	}
	return total
}

func (h history) tokensRise() bool {
	for i := 1; i < len(h); i++ {
		if h[i].Token <= h[i-1].Token {
			return false
		}
	}
	return true
}
