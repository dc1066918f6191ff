package conformance

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
)

// oracle checks the promises of safety as each term begins. It compares no timestamps, since a goroutine
// can be held up between any event and the reading of a clock. It asks the terms themselves.
type oracle struct {
	report func(format string, args ...any)
	// paced says that the nodes' clock waits for this process. Work that is late is then a fault too.
	// On real time, it may only have had no processor.
	paced bool

	terms   chan *term
	mu      sync.Mutex
	history []*term
	tokens  map[shardID]uint64
	// Two terms of client-go's can overlap. With ReleaseOnCancel, a leader that is cut off tries to
	// release before it tells its work to stop.
	clientGoOverlaps int
}

func newOracle(report func(string, ...any)) *oracle {
	return &oracle{report: report, terms: make(chan *term, 10_000), tokens: map[shardID]uint64{}}
}

type shardID struct {
	election string
	shard    int
}

// term is one call of a candidate's work.
type term struct {
	*caucus.Term // nil for client-go's
	id           shardID
	name         string
	ctx          context.Context
	remaining    func() time.Duration // of its lease
	returned     chan struct{}
	stuck        bool // its work outlasts the lease on purpose

	began clock.Time // on the nodes' clock
	date  time.Time  // the same, to compare with what other processes print
}

func caucusTerm(ctx context.Context, name string, own *caucus.Term) *term {
	return &term{Term: own, id: shardID{own.Election(), own.Shard()}, name: name, ctx: ctx, remaining: own.Remaining, returned: make(chan struct{})}
}

func (t *term) over() bool {
	select {
	case <-t.returned:
		return true
	default:
		return false
	}
}

// holds reports whether the term's candidate believes that it may act. Once false, that stays false.
func (t *term) holds() bool {
	return t.remaining() > 0 && (t.Term != nil || !t.over())
}

func (o *oracle) begin(next *term, now clock.Time) {
	next.began, next.date = now, time.Now()
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, earlier := range o.history {
		if earlier.id == next.id {
			o.checkApart(earlier, next)
		}
	}
	if next.Term != nil {
		// Work that gets here only after its term has ended may have been overtaken by its successor's.
		last := o.tokens[next.id]
		if next.Token() >= 1<<53 || next.Token() <= last && (o.paced || next.holds()) {
			o.report("bad token: %s has the token %d, after %d", next.name, next.Token(), last)
		}
		o.tokens[next.id] = max(last, next.Token())
	}
	o.history = append(o.history, next)
	o.terms <- next
}

func (o *oracle) checkApart(earlier, next *term) {
	switch {
	case earlier.Term == nil && next.Term == nil:
		if !earlier.over() {
			o.clientGoOverlaps++
		}
	case earlier.holds() && next.holds():
		// Next had begun before the first question, and held after it, so both held when that was asked.
		o.report("two leaders: %s has %v of its lease left, and %s has %v", earlier.name, earlier.remaining(), next.name, next.remaining())
	case o.paced && !earlier.stuck && !earlier.over():
		o.report("late work: that of %s is still running beside that of %s, and its context has the cause %v", earlier.name, next.name, context.Cause(earlier.ctx))
	}
}

// owners returns the running terms of an election, by shard.
func (o *oracle) owners(election string) map[int]*term {
	o.mu.Lock()
	defer o.mu.Unlock()
	owners := map[int]*term{}
	for _, term := range o.history {
		if term.id.election == election && term.ctx.Err() == nil {
			owners[term.id.shard] = term
		}
	}
	return owners
}

func TestOracleTellsTwoLeadersFromLateWork(t *testing.T) {
	// Each node gets a server of its own, so each leads.
	apart := backend{lease: suiteLease, engine: func(testing.TB, string) caucus.Engine { return &engine.Memory{} }}
	onFakeTime(t, apart, func(t *testing.T, g *group) {
		var faults []string
		g.report = func(format string, _ ...any) {
			kind, _, _ := strings.Cut(format, ":")
			faults = append(faults, kind)
		}
		want := func(kinds string) {
			t.Helper()
			if got := strings.Join(faults, ", "); got != kinds {
				t.Errorf("the faults are %q, want %q", got, kinds)
			}
			faults = nil
		}
		lead := func(name string) *term {
			g.candidates(name)
			return g.nextOf(name)
		}
		first := lead("a")
		want("")
		lead("b")
		want("two leaders")

		g.close("a")
		g.paced = false
		g.begin(caucusTerm(first.ctx, "a", first.Term), g.parts.Clock())
		want("")
		g.next()
		g.close("b")
		g.paced = true
		lead("c")
		want("late work")
	})
}
