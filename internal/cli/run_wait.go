package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

const (
	// exitNoTerm is EX_TEMPFAIL: trying later may succeed.
	exitNoTerm = 75
	// contactTime is how long a single try allows for reaching the cluster.
	contactTime = 3 * time.Second
	// namesakeTime tells a leader of this node's own name from a term of its own that is about to begin.
	namesakeTime = time.Second
	// lookInterval is how often a single try looks for another leader.
	lookInterval = 50 * time.Millisecond
)

// firstTerm settles the race between a term and the end of --max-wait, so that a command is never
// started only to be stopped.
type firstTerm struct {
	mu      sync.Mutex
	began   time.Time // the latest term
	givenUp bool
}

// begin reports whether a term's work may start.
func (f *firstTerm) begin() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.givenUp {
		f.began = time.Now()
	}
	return !f.givenUp
}

// giveUp reports whether no term has begun, and then lets none.
func (f *firstTerm) giveUp() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.givenUp = f.began.IsZero()
	return f.givenUp
}

func (f *firstTerm) latest() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.began
}

// limitWait calls giveUp if no term has begun within --max-wait.
func (c *candidate) limitWait(ctx context.Context, giveUp context.CancelCauseFunc) {
	if c.flags.maxWait > 0 {
		clock.Sleep(ctx, c.flags.maxWait)
	} else {
		c.awaitOneTry(ctx)
	}
	if ctx.Err() != nil || c.election.Term(0) != nil || !c.wait.giveUp() {
		return
	}
	why := errors.New(c.election.Status().Why)
	if leader := c.leader(); leader != "" {
		why = fmt.Errorf("%s leads", leader)
	}
	giveUp(&exitError{exitNoTerm, fmt.Errorf("no term began within --max-wait %v: %w", c.flags.maxWait, why)})
}

// awaitOneTry returns once another process leads, or after long enough to wait out a dead one's lease.
// Shards are spread to whoever stands, so there it always takes that long to be sure of getting none.
func (c *candidate) awaitOneTry(ctx context.Context) {
	began := time.Now()
	for vacant := began; c.wait.latest().IsZero() && clock.Sleep(ctx, lookInterval); {
		switch leader := c.leader(); {
		case leader == "":
			vacant = time.Now()
		case leader != c.node.Name() || time.Since(vacant) > namesakeTime:
			return
		}
		if waited := time.Since(began) - contactTime; waited > 0 && clock.Milliseconds(waited) > 2*float64(c.node.Status().Lease) {
			return
		}
	}
}

// leader returns the name of the election's leader, unless it has several shards.
func (c *candidate) leader() string {
	if c.flags.shards > 1 {
		return ""
	}
	return c.election.Owner(0).Leader
}
