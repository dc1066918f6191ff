package caucus

import (
	"context"
	"fmt"

	"github.com/caucus/caucus/internal/election"
	"github.com/caucus/caucus/internal/mesh"
)

// DefaultElection is the election that the methods of [Node] and [Client] mean when they name none.
const DefaultElection = election.Default

// CheckElection returns the error that Lead would give at once for an election's name and count of
// shards. It matches [ErrConfig].
func CheckElection(name string, shards int) error {
	if err := election.CheckName(name); err != nil {
		return mesh.BadConfig(fmt.Errorf("the election's %w", err))
	}
	if err := election.CheckShards(shards); err != nil {
		return mesh.BadConfig(fmt.Errorf("election %s: %w", name, err))
	}
	return nil
}

// Election is one of a cluster's elections, as one node takes part in it. The value holds nothing, so
// it needs no closing, and it is safe for concurrent use.
type Election struct {
	node        *Node
	name, group string
}

// Election returns the election of that name. It exists in the cluster while it has candidates, a
// checkpoint or a pin. A name starts with a letter or a digit, and has up to 128 of those and . _ - : /
func (n *Node) Election(name string) *Election { return &Election{node: n, name: name} }

// Name returns the election's name.
func (e *Election) Name() string { return e.name }

// InGroup returns the same election as one of a group. The elections of a group are spread evenly
// over their candidates, as shards are, and [Status] shows their checkpoints. Every candidate should
// name the same group.
func (e *Election) InGroup(group string) *Election { return &Election{e.node, e.name, group} }

// Lead stands for election, and calls work once for each term that the node wins. The work's
// context ends before the lease does, and the lease is released only after the work has returned.
//
// Once the work has been told to stop, the node stands again whatever the work returns, and logs any
// error. Lead returns when ctx ends, with ctx's error; when the work returns of its own accord, with
// its result; and when the node is closed or cannot stand. While one call runs, another on the same node
// for the same election returns an error at once.
func (e *Election) Lead(ctx context.Context, work func(context.Context, *Term) error) error {
	return e.node.lead(ctx, e.name, e.group, 1, work)
}

// Leader returns who leads now, as far as this node knows. If the node has not been following the
// election, the call may wait for up to half a second to hear.
func (e *Election) Leader() Leadership { return e.node.owner(e.name, 0) }

// Watch returns a channel that gives the current leadership, then each change. It is closed when
// ctx ends or the node closes. A slow reader delays nothing: it misses the oldest changes.
// Unlike Leader it does not wait to hear, so the first value may name no leader although there is one.
func (e *Election) Watch(ctx context.Context) <-chan Leadership {
	return e.node.watchLeader(ctx, e.name)
}

// Term returns the node's own term, or nil if it does not lead or has been told to stop.
func (e *Election) Term() *Term { return e.node.term(e.name, 0) }

// Shards is an election with a leader for each of its shards, called the shard's owner. The shards
// are spread evenly over the candidates. Like an [Election], the value holds nothing.
type Shards struct {
	node  *Node
	name  string
	count int
}

// Shards returns the election of that name, with shards numbered from 0 to count-1. Every candidate
// must give the same count, of at most 4,096.
func (n *Node) Shards(name string, count int) *Shards { return &Shards{n, name, count} }

// Name returns the election's name.
func (s *Shards) Name() string { return s.name }

// Count returns how many shards there are.
func (s *Shards) Count() int { return s.count }

// Lead is [Election.Lead] for every shard at once: it calls work, concurrently, for each shard that
// the node is given. If one call returns of its own accord, the others are told to stop, and Lead
// returns that call's result once they have.
func (s *Shards) Lead(ctx context.Context, work func(context.Context, *Term) error) error {
	return s.node.lead(ctx, s.name, "", s.count, work)
}

// Owner is [Election.Leader] for one shard. A shard that does not exist has no owner.
func (s *Shards) Owner(shard int) Leadership { return s.node.owner(s.name, shard) }

// Watch returns a channel that gives each shard's current owner, then each change. It is closed when
// ctx ends or the node closes. A slow reader delays nothing: it gets only the latest of a shard's changes.
func (s *Shards) Watch(ctx context.Context) <-chan Leadership {
	return s.node.watchOwners(ctx, s.name, s.count)
}

// Term returns the node's own term for a shard, or nil if it has none or has been told to stop.
func (s *Shards) Term(shard int) *Term { return s.node.term(s.name, shard) }

// Lead is [Election.Lead] for the default election.
func (n *Node) Lead(ctx context.Context, work func(context.Context, *Term) error) error {
	return n.Election(DefaultElection).Lead(ctx, work)
}

// Leader is [Election.Leader] for the default election. It never waits.
func (n *Node) Leader() Leadership { return n.Election(DefaultElection).Leader() }

// Watch is [Election.Watch] for the default election.
func (n *Node) Watch(ctx context.Context) <-chan Leadership {
	return n.Election(DefaultElection).Watch(ctx)
}

// Term is [Election.Term] for the default election.
func (n *Node) Term() *Term { return n.Election(DefaultElection).Term() }
