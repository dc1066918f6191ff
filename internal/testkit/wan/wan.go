// Package wan emulates a wide-area network inside one process. It works under testing/synctest.
package wan

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"time"
)

const port = 7420

// Network joins named hosts. Until told otherwise, every link works, at once and without loss.
type Network struct {
	mu     sync.Mutex
	random *rand.Rand
	addrs  map[string]netip.AddrPort
	conns  map[netip.AddrPort]*conn
	links  map[direction]link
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
		random: rand.New(rand.NewPCG(seed, 0)),
		addrs:  map[string]netip.AddrPort{},
		conns:  map[netip.AddrPort]*conn{},
		links:  map[direction]link{},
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

// carry decides a packet's fate: the socket that it reaches and when, or nil if it is lost.
func (n *Network) carry(from string, to netip.AddrPort) (*conn, time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	target := n.conns[netip.AddrPortFrom(to.Addr().Unmap(), to.Port())]
	if target == nil {
		return nil, 0
	}
	l := n.links[direction{from, target.host}]
	if l.cut || n.random.Float64() < l.loss {
		return nil, 0
	}
	return target, l.delay
}
