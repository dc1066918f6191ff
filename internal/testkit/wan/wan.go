// Package wan emulates a wide-area network inside one process. It works under testing/synctest.
package wan

import (
	"bytes"
	"maps"
	"math"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	port = 7420
	// Other sockets get ports from the range that RFC 6335 leaves for that.
	firstFreePort = 49152
)

// Network joins named hosts. Until told otherwise, every link works, at once and without loss.
type Network struct {
	mu       sync.Mutex
	random   *rand.Rand
	addrs    map[string]netip.AddrPort
	conns    map[netip.AddrPort]*conn
	links    map[direction]link
	isolated map[string]bool
	lastPort uint16
}

type direction struct{ from, to string }

type link struct {
	delay time.Duration
	loss  float64
	cut   bool
}

// New returns an empty network, whose losses are drawn from seed.
func New(seed uint64) *Network {
	return &Network{
		random:   rand.New(rand.NewPCG(seed, 0)),
		addrs:    map[string]netip.AddrPort{},
		conns:    map[netip.AddrPort]*conn{},
		links:    map[direction]link{},
		isolated: map[string]bool{},
	}
}

// Addr returns a host's address, as IP:port. It never changes, and needs no DNS.
func (n *Network) Addr(host string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.addrOf(host).String()
}

// Peers maps each of the hosts to its address.
func (n *Network) Peers(hosts ...string) map[string]string {
	peers := map[string]string{}
	for _, host := range hosts {
		peers[host] = n.Addr(host)
	}
	return peers
}

// addrOf numbers hosts within 198.18.0.0/15, which RFC 2544 sets aside for tests.
func (n *Network) addrOf(host string) netip.AddrPort {
	if _, known := n.addrs[host]; !known {
		number := len(n.addrs) + 1
		n.addrs[host] = netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 18, byte(number >> 8), byte(number)}), port)
	}
	return n.addrs[host]
}

// Listen opens a host's socket. It takes the address over from any earlier one, as after a restart.
func (n *Network) Listen(host string) net.PacketConn {
	n.mu.Lock()
	defer n.mu.Unlock()
	c := newConn(n, host, n.addrOf(host))
	n.conns[c.addr] = c
	return c
}

// Open opens one more socket on a host, at a free port, as a client or a call does.
func (n *Network) Open(host string) net.PacketConn {
	n.mu.Lock()
	defer n.mu.Unlock()
	c := newConn(n, host, n.freeAddr(host))
	n.conns[c.addr] = c
	return c
}

func (n *Network) freeAddr(host string) netip.AddrPort {
	for range math.MaxUint16 - firstFreePort {
		n.lastPort = max(n.lastPort+1, firstFreePort)
		if addr := netip.AddrPortFrom(n.addrOf(host).Addr(), n.lastPort); n.conns[addr] == nil {
			return addr
		}
	}
	panic("wan: no free port on " + host)
}

// Remap gives each of a host's sockets a new port as others see it, and closes the old one to them,
// as a NAT does when it forgets a mapping. The sockets themselves notice nothing.
func (n *Network) Remap(host string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, old := range slices.SortedFunc(maps.Keys(n.conns), netip.AddrPort.Compare) {
		if c := n.conns[old]; c.host == host {
			c.seenAs = n.freeAddr(host)
			n.conns[c.seenAs] = c
			delete(n.conns, old)
		}
	}
}

func (n *Network) forget(c *conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.conns[c.seenAs] == c {
		delete(n.conns, c.seenAs)
	}
}

// Isolate drops everything between a host and all others, including those that do not exist yet.
func (n *Network) Isolate(host string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.isolated[host] = true
}

// Reconnect undoes Isolate.
func (n *Network) Reconnect(host string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.isolated, host)
}

// SetDelay sets the one-way delay from one host to another.
func (n *Network) SetDelay(from, to string, delay time.Duration) {
	n.change(from, to, func(l *link) { l.delay = delay })
}

// SetLoss sets the share of packets, from 0 to 1, that are lost from one host to another.
func (n *Network) SetLoss(from, to string, loss float64) {
	n.change(from, to, func(l *link) { l.loss = loss })
}

// Cut drops everything sent from one host to another. The way back is not affected.
func (n *Network) Cut(from, to string) { n.change(from, to, func(l *link) { l.cut = true }) }

// Heal undoes Cut.
func (n *Network) Heal(from, to string) { n.change(from, to, func(l *link) { l.cut = false }) }

func (n *Network) change(from, to string, edit func(*link)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.links[direction{from, to}]
	edit(&l)
	n.links[direction{from, to}] = l
}

// carry loses a packet, or puts it on its way.
func (n *Network) carry(from *conn, to netip.AddrPort, data []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	target := n.conns[netip.AddrPortFrom(to.Addr().Unmap(), to.Port())]
	if target == nil || from.host != target.host && (n.isolated[from.host] || n.isolated[target.host]) {
		return
	}
	if l := n.links[direction{from.host, target.host}]; !l.cut && n.random.Float64() >= l.loss {
		target.expect(packet{from.seenAs, bytes.Clone(data), time.Now().Add(l.delay)})
	}
}
