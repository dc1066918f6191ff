package mesh

import (
	"cmp"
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
	// maxKnown addresses are remembered, and as many from before those.
	maxKnown = 2 * MaxClients
)

// gate bounds the memory and time that handshakes take, and keeps a flood from crowding out the
// holders of the secret. Before each dial they knock, with a value derived from it, which makes
// their address known. A knock can be overheard, so it earns a place in the queue and nothing more.
type gate struct {
	strangerPackets           *rate.Limiter
	strangerConns, knownConns chan struct{}

	mu           sync.Mutex
	known, older map[netip.AddrPort]addressState
}

// addressState is what is known of an address.
type addressState uint8

const (
	addressUnknown addressState = iota
	addressAwaited              // dialled, with no answer yet
	addressHeard                // knocked, or answered a dial
)

func newGate() *gate {
	return &gate{
		strangerPackets: rate.NewLimiter(strangerPacketRate, strangerPacketRate),
		strangerConns:   make(chan struct{}, maxStrangerConns),
		knownConns:      make(chan struct{}, maxKnownConns),
		known:           map[netip.AddrPort]addressState{},
	}
}

func (g *gate) know(addr netip.AddrPort, as addressState) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.known) >= maxKnown && g.known[addr] == addressUnknown {
		g.known, g.older = map[netip.AddrPort]addressState{}, g.known
	}
	g.known[addr] = as
}

func (g *gate) stateOf(addr netip.AddrPort) addressState {
	g.mu.Lock()
	defer g.mu.Unlock()
	return cmp.Or(g.known[addr], g.older[addr])
}

func (g *gate) awaits(addr netip.AddrPort) bool { return g.stateOf(addr) == addressAwaited }

func (g *gate) heard(addr netip.AddrPort) bool { return g.stateOf(addr) == addressHeard }

func (g *gate) admitsPacket(from netip.AddrPort) bool {
	if g.stateOf(from) == addressUnknown {
		return g.strangerPackets.Allow()
	}
	g.know(from, addressHeard)
	return true
}

// admitConn holds a place for a connection until ctx ends with it.
func (g *gate) admitConn(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
	places := g.strangerConns
	if g.stateOf(addrPort(client.RemoteAddr)) != addressUnknown {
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

func addrPort(addr net.Addr) netip.AddrPort {
	udp, _ := addr.(*net.UDPAddr)
	return unmap(udp.AddrPort())
}

// unmap gives an IPv4 address one form, whichever kind of socket saw it.
func unmap(addr netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
}
