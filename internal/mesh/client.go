package mesh

import (
	"context"
	"crypto/rand"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/route"
)

const (
	// clientPrefix starts each client's ID. No member's name can hold it.
	clientPrefix = "@"
	// A client sends no probes. Its user sends each member something that is answered at least once
	// a second, so a member that leaves a message unanswered for this long is probably gone.
	clientPatience = 1500 * time.Millisecond
	clientInterval = 250 * time.Millisecond
)

// IsClient tells a client's ID from a member's name.
func IsClient(name string) bool { return strings.HasPrefix(name, clientPrefix) }

// Client is the end of the mesh in a process that is no member. It keeps a direct link to every
// member. Its methods are safe for concurrent use, and none calls back. Only Close waits for
// anything, so the rest may be called under the caller's own lock.
type Client struct {
	endpoint
	joins       []*joinAddress
	intervalAt  clock.Time
	urgent      func() bool
	approaching map[netip.AddrPort]bool // the addresses that are being asked or dialled
}

// Join checks config and opens a socket. Nothing is sent, read or called back until Run.
func Join(config ClientConfig) (_ *Client, err error) {
	defer closeOnError(config.Conn, &err)
	if err := config.check(); err != nil {
		return nil, BadConfig(err)
	}
	id, err := newIdentity(config.Secrets)
	if err != nil {
		return nil, BadConfig(err)
	}
	if config.Conn == nil {
		if config.Conn, err = bind(context.Background(), ":0"); err != nil {
			return nil, err
		}
	}
	const idLength = 16 // 80 random bits
	c := &Client{urgent: config.Urgent, approaching: map[netip.AddrPort]bool{}}
	if c.urgent == nil {
		c.urgent = func() bool { return false }
	}
	c.init(c, config.settings(clientPrefix+strings.ToLower(rand.Text()[:idLength])), id)
	c.socket = newSocket(config.Conn, id)
	for _, addr := range slices.Compact(slices.Sorted(slices.Values(config.Join))) {
		c.joins = append(c.joins, &joinAddress{addr: addr})
	}
	return c, nil
}

// ID is what members know this client by. It is drawn afresh for each Client.
func (c *Client) ID() string { return c.name }

// Send sends up to route.MaxPayload bytes to a member. They arrive at most once, in any order.
func (c *Client) Send(member string, payload []byte) {
	c.update(func(now clock.Time) {
		if p := c.peers[member]; p != nil && p.current != nil {
			p.direct.Send(now, payload)
		}
	})
}

// SetPeers replaces the members and their addresses. A link that works is kept, even if its
// address has changed. A member that answers at a join address is a peer until a list leaves it out.
func (c *Client) SetPeers(addrs map[string]string) {
	c.update(func(now clock.Time) {
		c.setPeers(now, slices.Sorted(maps.Keys(addrs)), addrs)
		for _, p := range c.peers {
			c.makeDirect(p, route.MaxAssembly)
		}
	})
}

// RoundTrip returns the smoothed round trip to a member, or 0 if that is unknown or the link is dead.
func (c *Client) RoundTrip(member string) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.peers[member]; p != nil && !c.down(c.clock(), p) {
		return p.direct.RoundTrip()
	}
	return 0
}

func (c *Client) start() { c.socket.startReading(c.receive) }

// notice hears from a member that has no keys for this client, as after a restart. The word is
// not authenticated, so it only brings a handshake forward, and the keys stay in use until then.
func (c *Client) notice(packet []byte) {
	id, ok := parseNoKeys(packet)
	if !ok {
		return
	}
	c.update(func(now clock.Time) {
		for _, p := range c.peers {
			if p.current == nil || p.current.out.id != id || p.forgotUs {
				continue
			}
			p.forgotUs = true
			p.redialAt(max(now, p.current.madeAt.Add(dialPause)))
			c.tendAt = min(c.tendAt, p.dialAt)
		}
	})
}

func (c *Client) hear(now, arrived clock.Time, from *peer, content []byte) {
	unmeasured := from.direct.RoundTrip() == 0
	if from.direct.Receive(now, arrived, content); unmeasured && from.direct.RoundTrip() > 0 {
		c.changed.raise()
	}
}

func (c *Client) greet(now clock.Time, to *peer) { to.direct.Greet(now) }

func (c *Client) silent(now clock.Time, p *peer) bool {
	return p.forgotUs || min(p.direct.Unanswered(now), now.Sub(p.heardAt)) > clientPatience
}

func (c *Client) advance(clock.Time) clock.Time { return c.intervalAt }

func (c *Client) tend(now clock.Time) {
	c.intervalAt = now.Add(clientInterval)
	c.joinIfNeeded(now)
}
