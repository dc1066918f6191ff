package demo

import (
	"slices"
	"sync"
	"time"

	"github.com/caucus/caucus"
)

// recorder keeps every term as its own holder saw it. The nodes share one clock here, so it can show
// what no real cluster can: whether two terms overlapped.
type recorder struct {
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

func (r *recorder) begin(leader string, t *caucus.Term) (entry int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.terms = append(r.terms, term{Leadership: caucus.Leadership{
		Election: t.Election(), Shard: t.Shard(), Leader: leader, Token: t.Token(), Since: time.Now(),
	}})
	r.announce()
	return len(r.terms) - 1
}

func (r *recorder) claim(entry int, until time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.terms[entry].claimed = until
}

func (r *recorder) end(entry int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.terms[entry].Until = time.Now()
	r.announce()
}

func (r *recorder) announce() {
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

// nextChange returns a channel that is closed when a term next begins or ends.
func (r *recorder) nextChange() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return r.changed
}

func (r *recorder) read() history {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.terms)
}

// history is terms in the order in which they began.
type history []term

// of returns the terms of one shard.
func (h history) of(election string, shard int) history {
	return slices.DeleteFunc(slices.Clone(h), func(t term) bool { return t.Election != election || t.Shard != shard })
}

// current returns a shard's term that is under way, or the zero Leadership.
func (h history) current(election string, shard int) caucus.Leadership {
	if h = h.of(election, shard); len(h) == 0 || !h[len(h)-1].Until.IsZero() {
		return caucus.Leadership{}
	}
	return h[len(h)-1].Leadership
}

func (h history) leader() caucus.Leadership { return h.current(caucus.DefaultElection, 0) }

// owners lists who is working on each of the demo's shards, with an empty name for nobody.
func (h history) owners() []string {
	owners := make([]string, shardCount)
	for shard := range owners {
		owners[shard] = h.current(shardedElection, shard).Leader
	}
	return owners
}

// overlap adds up how long earlier claims on the same shard reached into the terms from the given one on.
func (h history) overlap(from int) (total time.Duration) {
	for i := from; i < len(h); i++ {
		for _, earlier := range h[:i].of(h[i].Election, h[i].Shard) {
			total += max(0, earlier.claimed.Sub(h[i].Since))
		}
	}
	return total
}

func (h history) tokensRise() bool {
	for i, later := range h {
		if slices.ContainsFunc(h[:i].of(later.Election, later.Shard), func(earlier term) bool { return earlier.Token >= later.Token }) {
			return false
		}
	}
	return true
}
