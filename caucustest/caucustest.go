// Package caucustest runs a cluster in memory, for testing code that uses Caucus. A test can end a
// term, cut a node off or move a shard, and see what its work does.
//
// The nodes are real clients of the built-in engine, on an emulated network, with no socket and no
// disk. Inside [testing/synctest.Test] they run on fake time, so a failover takes no real time.
package caucustest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/inject"
	"github.com/caucus/caucus/internal/testkit/wan"
)

const (
	// memberName is the one member that keeps the elections.
	memberName = "caucustest"
	oneWay     = 250 * time.Microsecond

	// patience is how long a method waits for its effect before it fails the test.
	patience  = time.Minute
	pollEvery = 2 * time.Millisecond
)

// Cluster keeps the elections of the nodes that are started in it. Its methods are safe for concurrent
// use. Those that wait fail the test after a minute, so call them from the test's own goroutine.
type Cluster struct {
	t       testing.TB
	network *wan.Network
	clock   clock.Source
	secrets []string
	member  *caucus.Node

	mu    sync.Mutex
	nodes []runningNode
}

type runningNode struct {
	*caucus.Node
	inject.Controls
}

// New returns a cluster with no candidates. It is closed, with all its nodes, when the test ends.
func New(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{t: t, network: wan.New(1), clock: clock.Runtime(), secrets: []string{caucus.NewSecret()}}
	t.Cleanup(c.close)
	c.member = c.start(caucus.Config{
		Name: memberName, Peers: c.network.Peers(memberName), DataDir: "unused", Conn: c.network.Listen(memberName),
	})
	return c
}

// Start starts a node, and like [caucus.Start] returns without waiting for it to join. Config needs only a
// Name, which nodes may share. The cluster replaces the fields that say where to find it, such as
// Peers, Join and Engine, so a program's own config will do.
func (c *Cluster) Start(config caucus.Config) *caucus.Node {
	c.t.Helper()
	if config.Name == "" || config.Name == memberName {
		c.t.Fatalf("caucustest: give the node a Name, other than %q", memberName)
	}
	c.network.SetDelay(config.Name, memberName, oneWay)
	c.network.SetDelay(memberName, config.Name, oneWay)
	config.Peers, config.Solo, config.Engine, config.DataDir, config.Listen, config.Cluster = nil, false, nil, "", "", ""
	config.Near = nil // it would be measured on the real network
	config.Join, config.Conn = []string{c.network.Addr(memberName)}, c.network.Open(config.Name)
	return c.start(config)
}

func (c *Cluster) start(config caucus.Config) *caucus.Node {
	c.t.Helper()
	var running runningNode
	config.Secrets = c.secrets
	parts := inject.Parts{Clock: c.clock, Isolated: true, NoDisk: true, Started: func(controls inject.Controls) { running.Controls = controls }}
	node, err := caucus.Start(inject.With(context.Background(), parts), config)
	if err != nil {
		c.t.Fatalf("caucustest: %v", err)
	}
	running.Node = node
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes = append(c.nodes, running)
	return node
}

// Client returns an operator's client, for what Cluster has no method of its own for, such as a drain.
// No cut affects it.
func (c *Cluster) Client() caucus.Client { return c.member.Client() }

// Cut drops all that the nodes of that name send and receive, as a failed network does. Their terms run
// out within about a second, and pass to other nodes. Cut returns at once.
func (c *Cluster) Cut(name string) {
	c.t.Helper()
	c.checkStarted(name)
	c.network.Isolate(name)
}

// Heal undoes Cut.
func (c *Cluster) Heal(name string) {
	c.t.Helper()
	c.checkStarted(name)
	c.network.Reconnect(name)
}

// Leader is Owner for an election that has one shard.
func (c *Cluster) Leader(election string) (*caucus.Node, *caucus.Term) {
	c.t.Helper()
	return c.Owner(election, 0)
}

// Owner waits until a node has a term on the shard that has not been told to stop, and returns both.
func (c *Cluster) Owner(election string, shard int) (node *caucus.Node, term *caucus.Term) {
	c.t.Helper()
	c.await(func() error {
		for _, running := range c.running() {
			if node, term = running.Node, running.Shards(election, shard+1).Term(shard); term != nil {
				return nil
			}
		}
		return fmt.Errorf("no node has a term on shard %d of election %s", shard, election)
	})
	return node, term
}

// EndTerm waits for a term on the shard, tells its work to stop, and returns once the work has returned
// or the lease has run out. The node stands again, so the next term may be its own. An election that is
// not sharded has shard 0.
func (c *Cluster) EndTerm(election string, shard int) {
	c.t.Helper()
	node, term := c.Owner(election, shard)
	for _, running := range c.running() {
		if running.Node == node {
			running.EndTerm(election, shard)
		}
	}
	c.await(func() error {
		if term.Valid() {
			return fmt.Errorf("the work of %s on shard %d of election %s has not returned", node.Name(), shard, election)
		}
		return nil
	})
}

// Move hands a shard to the named node, as an operator's transfer does, and returns once the term there
// has begun. It waits for the node to stand. The shard stays until it is moved again, or the node fails.
func (c *Cluster) Move(election string, shard int, name string) {
	c.t.Helper()
	c.checkStarted(name)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	client := c.Client()
	client.Election = election
	c.await(func() error {
		if !stands(c.member.Election(election).Status(), name) {
			return fmt.Errorf("%s is not a fit candidate in election %s", name, election)
		}
		return nil
	})
	if err := client.TransferShard(ctx, shard, name); err != nil {
		c.t.Fatalf("caucustest: %v", err)
	}
}

func stands(status caucus.Status, name string) bool {
	return slices.ContainsFunc(status.Nodes, func(node caucus.NodeStatus) bool {
		return node.Name == name && (node.Role == caucus.RoleCandidate || node.Role == caucus.RoleLeader)
	})
}

// await waits until lacking returns nil.
func (c *Cluster) await(lacking func() error) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(pollEvery) {
		err := lacking()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("caucustest: after %v, %v", patience, err)
		}
	}
}

func (c *Cluster) running() []runningNode {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes // only ever appended to
}

func (c *Cluster) checkStarted(name string) {
	c.t.Helper()
	if name == memberName || !slices.ContainsFunc(c.running(), func(node runningNode) bool { return node.Name() == name }) {
		c.t.Fatalf("caucustest: no node named %q has been started", name)
	}
}

// close ends the member last, so that the nodes can take their leave.
func (c *Cluster) close() {
	var closing sync.WaitGroup
	for _, node := range c.running() {
		if node.Node != c.member {
			closing.Go(func() { c.closeNode(node.Node) })
		}
	}
	if closing.Wait(); c.member != nil {
		c.closeNode(c.member)
	}
}

func (c *Cluster) closeNode(node *caucus.Node) {
	if err := node.Close(); err != nil {
		c.t.Errorf("caucustest: closing %s: %v", node.Name(), err)
	}
}
