// Package inject lets the project's own packages, such as caucustest, replace the parts of a node
// that a user cannot. They travel in the context of caucus.Start, so that Config need not show them.
package inject

import (
	"context"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/job/proof"
)

// Parts are the replacements. The zero value replaces nothing.
type Parts struct {
	Clock clock.Source
	Guard proof.Guard
	// Isolated says that the network is new and private, so the members may found a cluster at once.
	Isolated bool
	// NoDisk makes a member keep nothing, whatever its DataDir.
	NoDisk bool
	// DirectLog says that the logger never blocks or calls the node. It then needs no queue, and the
	// node's lines stay in order with the program's.
	DirectLog bool
	// Started is given what only a test may do to the node.
	Started func(Controls)
}

// Controls act on a running node.
type Controls struct {
	// EndTerm tells the work of the node's term on a shard to stop. It reports whether there was one.
	EndTerm func(election string, shard int) bool
}

type key struct{}

// With returns a context that carries parts.
func With(ctx context.Context, parts Parts) context.Context {
	return context.WithValue(ctx, key{}, parts)
}

// From returns the parts that ctx carries, with the real ones in place of any that it lacks.
func From(ctx context.Context) Parts {
	parts, _ := ctx.Value(key{}).(Parts)
	if parts.Clock == nil {
		parts.Clock = defaultClock()
	}
	if parts.Guard == nil && !parts.Isolated { // the process's guard cannot reach a private network
		parts.Guard = proof.Current()
	}
	if parts.Started == nil {
		parts.Started = func(Controls) {}
	}
	return parts
}

// defaultClock follows the fake time of testing/synctest, since a node whose timers and leases run on
// different times never leads. A real wall clock that is set past 2156 looks fake too, and must not time a lease.
func defaultClock() clock.Source {
	if clock.Fake() && time.Now().Year() <= 2156 {
		return clock.Runtime()
	}
	return clock.Now
}
