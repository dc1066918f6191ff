package caucus

import (
	"context"
	"time"

	"github.com/caucus/caucus/internal/tenure"
)

const (
	historyLength = 64
	watchBacklog  = 16
)

// Cause says why the lead changed hands.
type Cause string

// The causes.
const (
	CauseElected  Cause = "elected"  // the winner had known no leader since it started
	CauseFailover Cause = "failover" // the earlier leader's lease ran out
	CauseResigned Cause = "resigned" // its work returned, or it shut down
	CauseHealth   Cause = "health"   // it failed its health check
	CauseTransfer Cause = "transfer" // an operator moved the lead
	CausePriority Cause = "priority" // a member with a higher priority was ready
	CauseLatency  Cause = "latency"  // a better placed member was ready
)

// Leadership is a term as one node heard of it. It is news, not a licence to act: only a [Term] is
// that. Its Leader is empty when no leader is known.
type Leadership struct {
	Leader string    `json:"leader"`
	Token  uint64    `json:"token"`
	Cause  Cause     `json:"cause"`
	Since  time.Time `json:"since,omitzero"`
	Until  time.Time `json:"until,omitzero"` // set in Status.Terms, once the term has ended
}

// Leader returns who leads now, as far as this node knows.
func (n *Node) Leader() Leadership {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.history.current
}

// Watch returns a channel that gives the current leadership, then each change. It is closed when
// ctx ends or the node closes. A slow reader delays nothing: it misses the oldest changes.
func (n *Node) Watch(ctx context.Context) <-chan Leadership {
	n.mu.Lock()
	defer n.mu.Unlock()
	changes := make(chan Leadership, watchBacklog)
	if n.history.closed {
		close(changes)
		return changes
	}
	changes <- n.history.current
	if n.history.watchers == nil {
		n.history.watchers = map[chan Leadership]func() bool{}
	}
	n.history.watchers[changes] = context.AfterFunc(ctx, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.history.dismiss(changes)
	})
	return changes
}

// history is the terms that a node has heard of, and those who watch for more.
type history struct {
	current  Leadership
	terms    []Leadership
	changes  map[Cause]uint64
	watchers map[chan Leadership]func() bool // each with what stops waiting for its context
	closed   bool
}

// record reports whether leader is news.
func (h *history) record(leader tenure.Leader) bool {
	if leader.Name == h.current.Leader && leader.Token == h.current.Token {
		return false
	}
	now := time.Now()
	if h.current.Leader != "" {
		h.terms[len(h.terms)-1].Until = now
	}
	h.current = Leadership{Leader: leader.Name, Token: leader.Token, Cause: Cause(leader.Cause.String()), Since: now}
	if leader.Name != "" {
		h.remember()
	}
	for watcher := range h.watchers {
		if len(watcher) == cap(watcher) {
			select {
			case <-watcher:
			default:
			}
		}
		watcher <- h.current
	}
	return true
}

func (h *history) remember() {
	if last := len(h.terms) - 1; last >= 0 && h.terms[last].Token == h.current.Token {
		// This node lost touch with a term that went on.
		h.terms[last].Until = time.Time{}
		h.current = h.terms[last]
		return
	}
	h.terms = append(h.terms[max(0, len(h.terms)+1-historyLength):], h.current)
	if h.changes == nil {
		h.changes = map[Cause]uint64{}
	}
	h.changes[h.current.Cause]++
}

func (h *history) dismiss(watcher chan Leadership) {
	if stop, ok := h.watchers[watcher]; ok {
		stop()
		delete(h.watchers, watcher)
		close(watcher)
	}
}

func (h *history) close() {
	h.record(tenure.Leader{})
	h.closed = true
	for watcher := range h.watchers {
		h.dismiss(watcher)
	}
}
