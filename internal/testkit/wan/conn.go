package wan

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"sort"
	"sync"
	"time"
)

// inboxSize stands for a kernel's receive buffer: packets that arrive beyond it are dropped.
const inboxSize = 4096

type packet struct {
	from    netip.AddrPort
	data    []byte
	arrival time.Time
}

// conn is a host's socket. It has no deadlines: Close is what ends a read.
type conn struct {
	network *Network
	host    string
	addr    netip.AddrPort
	seenAs  netip.AddrPort // guarded by the network's lock

	mu       sync.Mutex
	readable sync.Cond
	closed   bool
	inbox    []packet
	onTheWay []packet // by arrival, so that a link keeps packets in order
	timer    *time.Timer
}

func newConn(network *Network, host string, addr netip.AddrPort) *conn {
	c := &conn{network: network, host: host, addr: addr, seenAs: addr}
	c.readable.L = &c.mu
	c.timer = time.AfterFunc(time.Hour, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.takeArrivals()
	})
	c.timer.Stop()
	return c
}

func (c *conn) ReadFrom(buffer []byte) (int, net.Addr, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.closed && len(c.inbox) == 0 {
		c.readable.Wait()
	}
	if c.closed {
		return 0, nil, net.ErrClosed
	}
	p := c.inbox[0]
	c.inbox = c.inbox[1:]
	return copy(buffer, p.data), net.UDPAddrFromAddrPort(p.from), nil
}

func (c *conn) WriteTo(data []byte, addr net.Addr) (int, error) {
	c.mu.Lock()
	closed := c.closed
	c.mu.Unlock()
	if closed {
		return 0, net.ErrClosed
	}
	to, ok := addr.(*net.UDPAddr)
	if !ok {
		return 0, net.InvalidAddrError("not a UDP address")
	}
	c.network.carry(c, to.AddrPort(), data)
	return len(data), nil
}

func (c *conn) expect(p packet) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := sort.Search(len(c.onTheWay), func(i int) bool { return c.onTheWay[i].arrival.After(p.arrival) })
	if c.onTheWay = slices.Insert(c.onTheWay, at, p); at == 0 {
		c.takeArrivals()
	}
}

func (c *conn) takeArrivals() {
	for ; len(c.onTheWay) > 0 && !c.closed; c.onTheWay = c.onTheWay[1:] {
		if wait := time.Until(c.onTheWay[0].arrival); wait > 0 {
			c.timer.Reset(wait)
			return
		}
		if len(c.inbox) < inboxSize {
			c.inbox = append(c.inbox, c.onTheWay[0])
			c.readable.Signal()
		}
	}
}

func (c *conn) Close() error {
	c.network.forget(c)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.timer.Stop()
	c.readable.Broadcast()
	return nil
}

func (c *conn) LocalAddr() net.Addr              { return net.UDPAddrFromAddrPort(c.addr) }
func (c *conn) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (c *conn) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (c *conn) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
