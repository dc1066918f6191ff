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
	"sync/atomic"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/testkit/wan"
	"github.com/caucus/caucus/vote"
)

const (
	clusterName = "demo"
	// windDown is how long the work takes to stop, if its lease allows. It is more than the notice
	// that a leader gets, so one that is cut off acts until the last instant.
	windDown = 100 * time.Millisecond
)

func regions() []string {
	return []string{"us-east-1", "us-west-2", "eu-west-1", "ap-northeast-1", "ap-southeast-2"}
}

// Cluster is the nodes and their network. It is safe for concurrent use.
type Cluster struct {
	network *wan.Network
	secret  string
	dir     string
	sticky  bool
	ledger  ledger
	running sync.WaitGroup

	lifecycle sync.Mutex // held throughout a revival, so that a node never runs twice

	mu      sync.Mutex
	members map[string]*member
	cuts    map[link]bool
	rule    vote.Rule
	closed  bool
}

// member is one run of a node, from its start to its death.
type member struct {
	node   *caucus.Node
	unplug func() error
	killed atomic.Bool
}

// link holds two names in order.
type link [2]string

func linkOf(a, b string) link { return link{min(a, b), max(a, b)} }

// Start starts the nodes, with their data in a temporary directory that Close removes. A sticky
// cluster's lead never moves for latency alone, which in a tour would pass for the effect of a fault.
func Start(ctx context.Context, sticky bool) (*Cluster, error) {
	network, err := emulateAWS()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "caucus-demo-")
	if err != nil {
		return nil, fmt.Errorf("making a directory for the nodes' data: %w; set TMPDIR to one that is writable", err)
	}
	c := &Cluster{
		network: network, secret: caucus.NewSecret(), dir: dir, sticky: sticky,
		ledger: ledger{opened: time.Now()}, members: map[string]*member{}, cuts: map[link]bool{},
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
	conn := c.network.Listen(name)
	node, err := caucus.Start(ctx, caucus.Config{
		Cluster: clusterName, Name: name, Peers: c.network.Peers(regions()...), Secrets: []string{c.secret},
		DataDir: filepath.Join(c.dir, name), Conn: conn, Rule: c.rule, Sticky: c.sticky,
	})
	if err != nil {
		return fmt.Errorf("starting %s: %w", name, err)
	}
	m := &member{node: node, unplug: conn.Close}
	c.members[name] = m
	c.running.Go(func() {
		// The work never fails or resigns, so Lead returns only when the node is closed.
		_ = node.Lead(context.WithoutCancel(ctx), func(ctx context.Context, term *caucus.Term) error {
			c.work(ctx, m, term)
			return nil
		})
	})
	return nil
}

// work is what a leader does: it keeps the ledger told until when it claims to lead.
func (c *Cluster) work(ctx context.Context, m *member, term *caucus.Term) {
	entry := c.ledger.begin(m.node.Name(), term.Token(), m.node.Leader().Cause)
	var deadline time.Time
	for {
		renewed, now := term.Renewed(), time.Now()
		if left := term.Remaining(); left > 0 {
			deadline = now.Add(left)
			c.ledger.claim(entry, deadline)
		}
		if ctx.Err() != nil {
			break
		}
		select {
		case <-renewed:
		case <-ctx.Done():
		}
	}
	// Nobody can tell a killed leader from a paused one, so its claim stands to the end of its lease.
	if !m.killed.Load() {
		if stop := time.Now().Add(windDown); stop.Before(deadline) {
			deadline = stop
		}
		c.ledger.claim(entry, deadline)
		time.Sleep(time.Until(deadline))
	}
	c.ledger.end(entry)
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

// kill ends a node as a crash would: it is off the network before it can say goodbye.
func (c *Cluster) kill(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m := c.members[name]; !m.killed.Swap(true) {
		_ = m.unplug()                              // it cannot fail
		c.running.Go(func() { _ = m.node.Close() }) // a second Close gives the same error
	}
}

// revive starts a killed node again, from its disk.
func (c *Cluster) revive(ctx context.Context, name string) error {
	c.lifecycle.Lock()
	defer c.lifecycle.Unlock()
	m := c.member(name)
	if !m.killed.Load() {
		return nil
	}
	if err := m.node.Close(); err != nil {
		return err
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
		c.kill(name)
	}
	c.running.Wait()
	for _, m := range c.members {
		err = errors.Join(err, m.node.Close())
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}
