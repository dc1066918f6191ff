package mesh

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"

	"github.com/quic-go/quic-go"
	"golang.org/x/time/rate"
)

const (
	knockSize = 16
	// What all unknown addresses together may cost: enough to tell a few that their secret is wrong.
	strangerPacketRate = 100
	maxStrangerConns   = 16
	// Known addresses can be forged, so they have limits too.
	maxKnownConns = 192
	maxKnown      = 1024
)

// gate bounds the memory and time that handshakes take, and keeps a flood from crowding out the
// holders of the secret. Before each dial they knock, with a value derived from it, which makes
// their address known. A knock can be overheard, so it earns a place in the queue and nothing more.
type gate struct {
	strangerPackets           *rate.Limiter
	strangerConns, knownConns chan struct{}

	mu    sync.Mutex
	known map[netip.AddrPort]standing
}

// standing is what is known of an address.
type standing uint8

const (
	standingUnknown standing = iota
	standingAwaited          // dialled, with no answer yet
	standingHeard            // knocked, or answered a dial
)

func newGate() *gate {
	return &gate{
		strangerPackets: rate.NewLimiter(strangerPacketRate, strangerPacketRate),
		strangerConns:   make(chan struct{}, maxStrangerConns),
		knownConns:      make(chan struct{}, maxKnownConns),
		known:           map[netip.AddrPort]standing{},
	}
}

func (g *gate) know(addr net.Addr, as standing) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.known) >= maxKnown && g.known[addrPort(addr)] == standingUnknown {
		clear(g.known)
	}
	g.known[addrPort(addr)] = as
}

func (g *gate) standingOf(addr net.Addr) standing {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.known[addrPort(addr)]
}

func (g *gate) awaits(addr net.Addr) bool { return g.standingOf(addr) == standingAwaited }

func (g *gate) admitsPacket(from net.Addr) bool {
	if g.standingOf(from) == standingUnknown {
		return g.strangerPackets.Allow()
	}
	g.know(from, standingHeard)
	return true
}

// admitConn holds a place for a connection until ctx ends with it.
func (g *gate) admitConn(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
	places := g.strangerConns
	if g.standingOf(client.RemoteAddr) != standingUnknown {
		places = g.knownConns
	}
	select {
	case places <- struct{}{}:
		context.AfterFunc(ctx, func() { <-places })
		return ctx, nil
	default:
		return nil, errors.New("too many connections")
	}
}

// addrPort gives an IPv4 address one form, whichever kind of socket saw it.
func addrPort(addr net.Addr) netip.AddrPort {
	udp, _ := addr.(*net.UDPAddr)
	raw := udp.AddrPort()
	return netip.AddrPortFrom(raw.Addr().Unmap(), raw.Port())
}
