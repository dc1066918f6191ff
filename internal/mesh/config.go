package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/caucus/caucus/internal/clock"
)

// DefaultCluster names a cluster that was given no name.
const DefaultCluster = "caucus"

// ErrConfig matches an error that a configuration alone causes, whatever the state of the host.
var ErrConfig = errors.New("invalid configuration")

// BadConfig makes err match [ErrConfig], and keeps its text.
func BadConfig(err error) error { return configError{err} }

type configError struct{ error }

func (e configError) Unwrap() []error { return []error{e.error, ErrConfig} }

// Config describes one member. Only Name, Peers and Secrets are required.
type Config struct {
	Cluster, Name string
	// Listen is where to bind, if that is not this node's address in Peers.
	Listen string
	// Peers maps each member's name, this one's included, to host:port.
	Peers map[string]string
	// Secrets are all accepted. The first is presented.
	Secrets []string
	// Conn is used instead of binding. It must speak *net.UDPAddr. Close, or a failed Listen, closes it.
	Conn   net.PacketConn
	Clock  clock.Source
	Logger *slog.Logger

	// The callbacks run with no lock held, and may call any method but Close.

	// Receive takes each message in turn, and nothing is read until it returns. The payload is
	// valid only during the call. A client's message is from its ID; see IsClient.
	Receive func(from string, payload []byte)
	// Changed follows a change of View, Troubles or Addresses. One call may stand for several changes.
	Changed func()
	// Serve answers a Call with up to MaxCall bytes. Its context ends with the caller or the mesh.
	Serve func(ctx context.Context, request []byte) []byte
	// Introduce gives what each handshake tells the other end, be it a member or a client.
	Introduce func() []byte
	// Meet takes the other end's introduction, once it has proved the secret and named this cluster.
	// It comes before the check that the name is a peer's, so it may admit the other with SetPeers.
	// Calls may overlap.
	Meet func(name string, introduction []byte)
	// Crashed takes the value of a SendCrashProof. Anyone may have sent it.
	Crashed func(value [32]byte)

	// bind opens the port. Tests replace it.
	bind func(ctx context.Context, addr string) (net.PacketConn, error)
}

// ClientConfig describes one client. Only Secrets and Join are required. The fields that [Config]
// has too mean the same here.
type ClientConfig struct {
	Cluster string
	Secrets []string
	// Join holds members' addresses, as host:port. One that is live is enough, and a DNS name may give several.
	Join   []string
	Conn   net.PacketConn
	Clock  clock.Source
	Logger *slog.Logger

	Receive func(member string, payload []byte)
	// Changed follows a new link, its first round trip, or a change of Troubles or Addresses.
	Changed   func()
	Introduce func() []byte
	Meet      func(name string, introduction []byte)
	// Urgent reports whether a term rests on this client, which then dials without waiting behind a crowd.
	Urgent func() bool
}

func (c *Config) settings() settings {
	return settings{c.Cluster, c.Name, c.Clock, c.Logger, c.Receive, c.Changed, c.Introduce, c.Meet}
}

func (c *ClientConfig) settings(id string) settings {
	return settings{c.Cluster, id, c.Clock, c.Logger, c.Receive, c.Changed, c.Introduce, c.Meet}
}

func (s settings) withDefaults() settings {
	s.cluster, s.logger = cmp.Or(s.cluster, DefaultCluster), cmp.Or(s.logger, slog.New(slog.DiscardHandler))
	if s.clock == nil {
		s.clock = clock.Runtime()
	}
	if s.onReceive == nil {
		s.onReceive = func(string, []byte) {}
	}
	if s.onChange == nil {
		s.onChange = func() {}
	}
	if s.introduce == nil {
		s.introduce = func() []byte { return nil }
	}
	if s.meet == nil {
		s.meet = func(string, []byte) {}
	}
	return s
}

func (c *ClientConfig) check() error {
	if err := checkCluster(c.Cluster); err != nil {
		return err
	}
	return CheckJoin(c.Join)
}

func checkCluster(name string) error {
	if err := CheckName(cmp.Or(name, DefaultCluster)); err != nil {
		return fmt.Errorf("cluster %w", err)
	}
	return nil
}

// complete checks c and fills in its defaults.
func (c *Config) complete() error {
	if err := checkCluster(c.Cluster); err != nil {
		return err
	}
	if err := CheckPeers(c.Peers); err != nil {
		return err
	}
	if _, listed := c.Peers[c.Name]; !listed {
		names := strings.Join(slices.Sorted(maps.Keys(c.Peers)), ", ")
		return fmt.Errorf("name %.80q is not among the peers (%s); use one of those, or add it to the list", c.Name, names)
	}
	c.Listen = cmp.Or(c.Listen, c.Peers[c.Name])
	if c.Conn == nil && !hasPort(c.Listen) {
		return fmt.Errorf("%.80q is no address to listen on; write it like :7420 or 10.0.0.1:7420", c.Listen)
	}
	if c.bind == nil {
		c.bind = bind
	}
	if c.Crashed == nil {
		c.Crashed = func([32]byte) {}
	}
	if c.Serve == nil {
		c.Serve = func(context.Context, []byte) []byte { return nil }
	}
	return nil
}

func hasPort(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil
}
