package caucus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/embedded"
	"github.com/caucus/caucus/internal/mesh"
	"github.com/caucus/caucus/vote"
)

const (
	defaultGrace = 10 * time.Second
	soloName     = "solo"

	minLease = 100 * time.Millisecond
	maxLease = time.Hour
)

// Config describes one node. The built-in engine needs Name, Peers, Secrets and DataDir.
type Config struct {
	// Name is this node's name among Peers.
	Name string
	// Peers maps each member's name, this node's included, to its host:port. Every node gets the
	// same map. Once the cluster is founded, it gives only addresses.
	Peers map[string]string
	// Secrets come from [NewSecret]. The first is presented, and all are accepted.
	Secrets []string
	// DataDir is this node's own directory. It is made if need be.
	DataDir string
	// Cluster keeps two clusters from mixing. The default is "caucus".
	Cluster string
	// Solo makes a cluster of one, for development. It needs no other field.
	Solo bool
	// Engine keeps the lease on a server instead of in the members. It needs no DataDir, and Peers
	// and Secrets only for placement.
	Engine Engine

	// Listen is where to bind, if that is not this node's address in Peers.
	Listen string
	// Conn, if set, is used instead of binding. The node closes it.
	Conn net.PacketConn

	// Lease is the shortest lease. Raise it for work that is costly to restart: a longer lease
	// rides out longer outages, and fails over more slowly. The built-in engine's default is 500 ms.
	Lease time.Duration
	// Grace is how long the work may take to stop when the stop is planned. The default is 10 s.
	Grace time.Duration

	// Rule is how round trips choose the leader. The default is Borda.
	Rule vote.Rule
	// Priority outranks round trips. The higher wins.
	Priority int
	// Clients is how many more voters to count at this node's site.
	Clients int
	// Witness makes a node that votes and never leads.
	Witness bool
	// Sticky keeps this node's terms from ending for latency alone.
	Sticky bool
	// Health, if set, is called every second on every node, leading or not, and has a second to
	// return. A node stands after its first pass. Three failures in a row withdraw it until two passes.
	Health func(context.Context) error

	// Logger gets a line for each change of state. The default discards them.
	Logger *slog.Logger

	// For tests.
	clock clock.Source
	disk  embedded.Disk
}

// ErrConfig matches an error of [Start] or [ElectOnce] that the configuration alone causes.
var ErrConfig = mesh.ErrConfig

// NewSecret returns a new random cluster secret.
func NewSecret() string { return mesh.NewSecret() }

// ParsePeers reads a list such as "a=10.0.0.1:7420,b=10.0.0.2:7420".
func ParsePeers(list string) (map[string]string, error) { return mesh.ParsePeers(list) }

func (c Config) withDefaults() Config {
	if c.Cluster == "" {
		c.Cluster = mesh.DefaultCluster
	}
	if c.Solo && c.Name == "" {
		c.Name = soloName
	}
	if c.Grace == 0 {
		c.Grace = defaultGrace
	}
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	if c.clock == nil {
		c.clock = clock.Now
	}
	return c
}

func (c Config) check() error {
	if err := mesh.CheckName(c.Name); err != nil {
		return err
	}
	if err := mesh.CheckName(c.Cluster); err != nil {
		return fmt.Errorf("the cluster's %w", err)
	}
	if err := checkRule(c.Rule); err != nil {
		return err
	}
	if err := c.checkLimits(); err != nil {
		return err
	}
	switch {
	case c.Solo && (len(c.Peers) > 0 || c.Engine != nil):
		return errors.New("a solo node has no peers and no engine; drop one or the other")
	case c.Solo && c.Witness:
		return errors.New("a solo witness would never lead; drop one or the other")
	case c.Engine != nil && c.DataDir != "":
		return errors.New("an engine keeps the lease on its server; drop the data directory")
	case c.Solo || c.Engine != nil:
		return nil
	case len(c.Peers) == 0:
		return errors.New("no peers are listed; list every member, or ask for a solo node")
	case c.DataDir == "":
		return errors.New("no data directory is named; each member needs its own, to remember its votes")
	}
	return nil
}

func checkRule(rule vote.Rule) error {
	_, err := vote.ParseRule(rule.String())
	return err
}

func (c Config) checkLimits() error {
	switch {
	case c.Lease != 0 && (c.Lease < minLease || c.Lease > maxLease):
		return fmt.Errorf("a lease of %v is out of range; choose from %v to %v", c.Lease, minLease, maxLease)
	case c.Grace < 0:
		return fmt.Errorf("the grace of %v is negative", c.Grace)
	case c.Clients < 0 || c.Clients > place.MaxClients:
		return fmt.Errorf("%d clients is out of range; choose from 0 to %d", c.Clients, place.MaxClients)
	case c.Priority < math.MinInt32 || c.Priority > math.MaxInt32:
		return fmt.Errorf("a priority of %d is out of range; it must fit in 32 bits", c.Priority)
	}
	return nil
}

func (c Config) profile() place.Profile {
	return place.Profile{
		Healthy: c.Health == nil, Witness: c.Witness, Sticky: c.Sticky,
		Priority: int32(c.Priority), Clients: uint32(c.Clients), Rule: c.Rule,
	}
}
