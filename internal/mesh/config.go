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
	// valid only during the call.
	Receive func(from string, payload []byte)
	// Changed follows a change of View or Troubles. One call may stand for several changes.
	Changed func()
	// Serve answers a guest's Call with up to MaxCall bytes. Its context ends with the guest or the mesh.
	Serve func(ctx context.Context, request []byte) []byte
}

// complete checks c and fills in its defaults.
func (c *Config) complete() error {
	c.Cluster = cmp.Or(c.Cluster, DefaultCluster)
	if err := CheckName(c.Cluster); err != nil {
		return fmt.Errorf("cluster %w", err)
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
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Clock == nil {
		c.Clock = clock.Runtime()
	}
	if c.Receive == nil {
		c.Receive = func(string, []byte) {}
	}
	if c.Changed == nil {
		c.Changed = func() {}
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
