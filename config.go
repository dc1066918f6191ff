package caucus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/election/near"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/mesh"
	"github.com/caucus/caucus/vote"
)

const (
	defaultGrace         = 10 * time.Second
	defaultHealthTimeout = time.Second
	soloName             = "solo"

	minLease = 100 * time.Millisecond
	maxTime  = time.Hour
)

// Config describes one node. A member of the built-in engine needs Name, Peers, Secrets and DataDir.
// A client needs Join and Secrets.
type Config struct {
	// Name is a member's name among Peers. Without Peers it need not be unique, and the default is
	// the host's name.
	Name string
	// Peers maps each member's name, this node's included, to its host:port. Every node gets the
	// same map. Once the cluster is founded, it gives only addresses.
	Peers map[string]string
	// Join makes the node a client, which has no disk and no vote. It lists members' addresses, as
	// host:port. One that is live is enough, and a DNS name may give several.
	Join []string
	// Secrets come from [NewSecret]. The first is presented, and all are accepted.
	Secrets []string
	// DataDir is a member's own directory. It is made if need be.
	DataDir string
	// Cluster keeps two clusters from mixing. The default is "caucus".
	Cluster string
	// Solo makes a cluster of one, for development. It needs no other field.
	Solo bool
	// Engine keeps the elections on a server instead of in the members. It needs no DataDir, and Peers
	// and Secrets only to place the leader near its peers.
	Engine Engine

	// Listen is where a member binds, if that is not its address in Peers.
	Listen string
	// Conn, if set, is used instead of binding. The node closes it.
	Conn net.PacketConn
	// Advertise is what followers need to reach this node when it leads, in up to 256 bytes of text.
	Advertise string

	// RideOut is the longest outage or pause that ends no term. A longer one fails over more slowly
	// after silence. The default is 750 ms, or with an Engine, the engine's.
	RideOut time.Duration
	// StopTime is how long the work has between being told to stop and the deadline, however the term
	// ends. It lengthens the lease. The default is 90 ms, or with an Engine or a Lease, a share of the lease.
	StopTime time.Duration
	// Lease is a floor under the lease, which otherwise follows from RideOut, StopTime and the round trips.
	Lease time.Duration
	// Grace is how long the work may take to stop when the stop is planned. The default is 10 s.
	Grace time.Duration

	// Near lists what the leader should be close to, such as its database, each as host:port or
	// host:port=weight. Without it, the leader is placed close to the members.
	Near []string
	// Rule is how round trips choose the leader. The default is Borda.
	Rule vote.Rule
	// Priority outranks round trips. The higher wins.
	Priority int
	// Clients weights placement as if that many clients ran beside this node. It does not change the quorum.
	Clients int
	// Witness makes a node that never leads.
	Witness bool
	// Sticky keeps this node's terms from ending for latency alone.
	Sticky bool
	// Health, if set, is called every second on every node, leading or not. A node stands after its
	// first pass. Three failures in a row withdraw it until two passes.
	Health func(context.Context) error
	// HealthTimeout is how long a call of Health may take. The default is 1 s.
	HealthTimeout time.Duration

	// Logger gets a line for each change of state, from a goroutine of its own, so its handler may
	// block or call the node. The default discards them.
	Logger *slog.Logger
}

// ErrConfig matches an error of [Start] or [ElectOnce] that the configuration alone causes.
var ErrConfig = mesh.ErrConfig

// NewSecret returns a new random cluster secret.
func NewSecret() string { return mesh.NewSecret() }

// ParsePeers reads a list such as "a=10.0.0.1:7420,b=10.0.0.2:7420".
func ParsePeers(list string) (map[string]string, error) { return mesh.ParsePeers(list) }

// complete fills in the defaults, and checks the result.
func (c Config) complete() (Config, error) {
	c.Cluster = cmp.Or(c.Cluster, mesh.DefaultCluster)
	c.Grace = cmp.Or(c.Grace, defaultGrace)
	c.HealthTimeout = cmp.Or(c.HealthTimeout, defaultHealthTimeout)
	switch {
	case c.Name != "":
	case c.Solo:
		c.Name = soloName
	case len(c.Peers) == 0 && (len(c.Join) > 0 || c.Engine != nil):
		host, err := os.Hostname()
		if err != nil {
			return c, fmt.Errorf("the node has no name, and the host's is unknown: %w", err)
		}
		c.Name, _, _ = strings.Cut(host, ".")
	}
	return c, cmp.Or(c.checkNames(), checkRule(c.Rule), c.checkTimes(), c.checkLimits(), c.checkKind())
}

func (c Config) checkNames() error {
	if err := mesh.CheckName(c.Name); err != nil {
		return err
	}
	checkCluster := mesh.CheckName
	if c.Engine != nil && len(c.Peers) == 0 {
		checkCluster = mesh.CheckLongName // operators' Leases are named like hosts in DNS
	}
	if err := checkCluster(c.Cluster); err != nil {
		return fmt.Errorf("the cluster's %w", err)
	}
	_, err := near.Parse(c.Near...)
	return err
}

// checkKind makes sure that the config describes exactly one kind of node.
func (c Config) checkKind() error {
	switch client := len(c.Join) > 0; {
	case client && (len(c.Peers) > 0 || c.Solo || c.Engine != nil):
		return errors.New("a client joins a cluster of members; it has no peers and no engine, and is not solo")
	case client && (c.DataDir != "" || c.Listen != ""):
		return errors.New("a client has no disk and no port of its own; drop the data directory and the address to listen on")
	case client:
		return mesh.CheckJoin(c.Join)
	case c.Solo && (len(c.Peers) > 0 || c.Engine != nil):
		return errors.New("a solo node has no peers and no engine; drop one or the other")
	case c.Solo && c.Witness:
		return errors.New("a solo witness would never lead; drop one or the other")
	case c.Engine != nil && c.DataDir != "":
		return errors.New("an engine keeps the lease on its server; drop the data directory")
	case c.Solo || c.Engine != nil:
		return nil
	case len(c.Peers) == 0:
		return errors.New("no peers are listed; list every member, give an address to join, or ask for a solo node")
	case c.DataDir == "":
		return errors.New("no data directory is named; each member needs its own, to remember its votes")
	}
	return nil
}

func checkRule(rule vote.Rule) error {
	_, err := vote.ParseRule(rule.String())
	return err
}

func (c Config) checkTimes() error {
	inRange := func(what string, value, least time.Duration) error {
		if value != 0 && (value < least || value > maxTime) {
			return fmt.Errorf("a %s of %v is out of range; choose from %v to %v", what, value, least, maxTime)
		}
		return nil
	}
	if c.Grace < 0 {
		return fmt.Errorf("the grace of %v is negative", c.Grace)
	}
	return cmp.Or(
		inRange("lease", c.Lease, minLease), inRange("ride-out", c.RideOut, time.Millisecond),
		inRange("stop time", c.StopTime, time.Millisecond), inRange("health time-out", c.HealthTimeout, time.Millisecond),
	)
}

func (c Config) checkLimits() error {
	switch {
	case c.Clients < 0 || c.Clients > place.MaxClients:
		return fmt.Errorf("%d clients is out of range; choose from 0 to %d", c.Clients, place.MaxClients)
	case c.Priority < math.MinInt32 || c.Priority > math.MaxInt32:
		return fmt.Errorf("a priority of %d is out of range; it must fit in 32 bits", c.Priority)
	case len(c.Advertise) > election.MaxAdvertise:
		return fmt.Errorf("the text to advertise has %d bytes, over the limit of %d", len(c.Advertise), election.MaxAdvertise)
	case !utf8.ValidString(c.Advertise) || strings.ContainsFunc(c.Advertise, unicode.IsControl):
		return fmt.Errorf("the text to advertise, %q, must be UTF-8 with no control characters", c.Advertise)
	}
	return nil
}

func (c Config) profile() *pb.Profile {
	return &pb.Profile{
		Healthy: c.Health == nil, Witness: c.Witness, Sticky: c.Sticky,
		Priority: int32(c.Priority), Clients: uint32(c.Clients), Rule: uint32(c.Rule),
		Measuring: len(c.Near) > 0 || c.Engine != nil && len(c.Peers) > 0,
	}
}
