package conformance

import (
	"bytes"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
)

// inLine puts the named nodes along a line, each with its round trip to the start of it.
func inLine(g *group, places map[string]time.Duration) {
	g.withMesh(slices.Collect(maps.Keys(places))...).places = places
}

func (g *group) roundTrip(a, b string) time.Duration { return (g.places[a] - g.places[b]).Abs() }

// hasMeasured reports whether a node knows the round trip of every link, to within a tenth and 50 ms.
func (g *group) hasMeasured(m *member) bool {
	links := m.Status().Links
	return len(links) > 0 && !slices.ContainsFunc(links, func(l caucus.LinkStatus) bool {
		measured, actual := time.Duration(float64(l.RTT)*float64(time.Millisecond)), g.roundTrip(l.From, l.To)
		return l.State != caucus.LinkDirect || measured == 0 || (measured-actual).Abs() > actual/10+50*time.Millisecond
	})
}

// listen opens a node's socket on the emulated network.
func (g *group) listen(name string) net.PacketConn {
	conn := distantConn{PacketConn: g.network.Listen(name), now: g.parts.Clock, ways: map[string]*way{}}
	for other, address := range g.peers {
		conn.ways[address] = &way{delay: g.roundTrip(name, other) / 2}
	}
	return conn
}

// distantConn delays packets by the nodes' clock, on which they measure round trips. The network's own
// delays keep real time, so a link would seem short whenever that clock had stood still.
type distantConn struct {
	net.PacketConn
	now  clock.Source
	ways map[string]*way // by address
}

// way keeps packets in order, which timers that ring together would not.
type way struct {
	delay   time.Duration
	mu      sync.Mutex
	packets [][]byte
}

func (c distantConn) WriteTo(packet []byte, to net.Addr) (int, error) {
	w := c.ways[to.String()]
	if w == nil || w.delay == 0 {
		return c.PacketConn.WriteTo(packet, to)
	}
	w.mu.Lock()
	w.packets = append(w.packets, bytes.Clone(packet))
	w.mu.Unlock()
	c.deliverAt(c.now().Add(w.delay), w, to)
	return len(packet), nil
}

func (c distantConn) deliverAt(arrival clock.Time, w *way, to net.Addr) {
	if left := arrival.Sub(c.now()); left > 0 {
		time.AfterFunc(max(left, 2*time.Millisecond), func() { c.deliverAt(arrival, w, to) })
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	_, _ = c.PacketConn.WriteTo(w.packets[0], to) // it is lost if the node has closed meanwhile
	w.packets = w.packets[1:]
}
