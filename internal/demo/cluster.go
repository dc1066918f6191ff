// Package demo runs five real nodes in one process, on an emulated network, and breaks things.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/inject"
	"github.com/caucus/caucus/internal/testkit/wan"
	"github.com/caucus/caucus/vote"
)

const (
	clusterName = "demo"
	// The second election has shards, in a number that four nodes and five can both share evenly.
	shardedElection = "orders"
	shardCount      = 20
)

func regions() []string {
	return []string{"us-east-1", "us-west-2", "eu-west-1", "ap-northeast-1", "ap-southeast-2"}
}

// Cluster is the nodes and their network. It is safe for concurrent use.
type Cluster struct {
	network *wan.Network
	clock   clock.Source // it follows package time, as the network and the recorder do
	secret  string
	dir     string
	sticky  bool
	terms   recorder
	running sync.WaitGroup

	lifecycle sync.Mutex // held throughout a revival, so that a node never runs twice

	mu      sync.Mutex
	members map[string]*member
	cuts    map[link]bool
	rule    vote.Rule
	sharded bool // the nodes stand for the shards too
	closed  bool
}

// link holds two names in order.
type link [2]string

func linkOf(a, b string) link { return link{min(a, b), max(a, b)} }

// Start starts the nodes, with their data in a temporary directory that Close removes. For a tour, the
// shards come later, and the lead never moves for latency alone, which would pass for the effect of a fault.
func Start(ctx context.Context, forTour bool) (*Cluster, error) {
	network, err := emulateAWS()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "caucus-demo-")
	if err != nil {
		return nil, fmt.Errorf("making a directory for the nodes' data: %w; set TMPDIR to one that is writable", err)
	}
	c := &Cluster{
		network: network, clock: clock.Runtime(), secret: caucus.NewSecret(), dir: dir, sticky: forTour, sharded: !forTour,
		terms: recorder{opened: time.Now()}, members: map[string]*member{}, cuts: map[link]bool{},
	}
	for _, name := range regions() {
		if err := c.launch(ctx, name); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

func emulateAWS() (*wan.Network, error) {
	pings, err := delay.AWS().Only(regions())
	if err != nil {
		return nil, err
	}
	delays, err := pings.Complete()
	if err != nil {
		return nil, err
	}
	network := wan.New(0)
	for i, from := range delays.Names() {
		for j, to := range delays.Names() {
			network.SetDelay(from, to, delays.OneWay(i, j))
		}
	}
	return network, nil
}

func (c *Cluster) launch(ctx context.Context, name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return caucus.ErrClosed
	}
	conn, guard := c.network.Listen(name), newGuard()
	node, err := caucus.Start(inject.With(ctx, inject.Parts{Clock: c.clock, Guard: guard, Isolated: true}), caucus.Config{
		Cluster: clusterName, Name: name, Peers: c.network.Peers(regions()...), Secrets: []string{c.secret},
		DataDir: filepath.Join(c.dir, name), Conn: conn, Rule: c.rule, Sticky: c.sticky,
	})
	if err != nil {
		return fmt.Errorf("starting %s: %w", name, err)
	}
	m := &member{node: node, guard: guard, unplug: conn.Close, closed: make(chan struct{})}
	c.members[name] = m
	m.stand(caucus.DefaultElection, 1, &c.terms)
	if c.sharded {
		m.stand(shardedElection, shardCount, &c.terms)
	}
	return nil
}

// standForShards makes every node, now and after a restart, a candidate for the shards.
func (c *Cluster) standForShards() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sharded = true
	for _, m := range c.members {
		m.stand(shardedElection, shardCount, &c.terms)
	}
}

func checkMembers(names ...string) error {
	for _, name := range names {
		if !slices.Contains(regions(), name) {
			return fmt.Errorf("%.80q is not one of the demo's nodes", name)
		}
	}
	return nil
}

func (c *Cluster) member(name string) *member {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.members[name]
}

// kill ends a node, which is off the network before it can say goodbye.
func (c *Cluster) kill(name string, how fate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.members[name]
	if !m.fate.CompareAndSwap(alive, how) {
		return
	}
	_ = m.unplug() // it cannot fail
	c.running.Go(func() {
		defer close(m.closed)
		m.closeErr = m.node.Close()
	})
	c.running.Go(func() {
		if m.leading.Wait(); how == crashed {
			m.guard.prove(c.network.Open(name))
		}
	})
}

// revive starts a killed node again, from its disk.
func (c *Cluster) revive(ctx context.Context, name string) error {
	c.lifecycle.Lock()
	defer c.lifecycle.Unlock()
	m := c.member(name)
	if !m.killed() {
		return nil
	}
	if <-m.closed; m.closeErr != nil {
		return m.closeErr
	}
	return c.launch(ctx, name)
}

// setCut cuts or heals a link, both ways.
func (c *Cluster) setCut(a, b string, cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change := c.network.Heal
	delete(c.cuts, linkOf(a, b))
	if cut {
		change, c.cuts[linkOf(a, b)] = c.network.Cut, true
	}
	change(a, b)
	change(b, a)
}

func (c *Cluster) setRule(rule vote.Rule) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rule = rule
	for _, m := range c.members {
		err = errors.Join(err, m.node.SetRule(rule))
	}
	return err
}

// Close ends the nodes and removes their data.
func (c *Cluster) Close() (err error) {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	for name := range c.members {
		c.kill(name, unplugged)
	}
	c.running.Wait()
	for _, m := range c.members {
		err = errors.Join(err, m.closeErr)
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}
