package wan

import (
	"bytes"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"
)

// inboxSize stands for a kernel's receive buffer: packets beyond it are dropped.
const inboxSize = 1024

type packet struct {
	from netip.AddrPort
	data []byte
}

// conn is a host's socket. It has no deadlines: Close is what ends a read.
type conn struct {
	network *Network
	host    string
	addr    netip.AddrPort
	inbox   chan packet
	closed  chan struct{}
	closing sync.Once
}

func newConn(network *Network, host string, addr netip.AddrPort) *conn {
	return &conn{network: network, host: host, addr: addr, inbox: make(chan packet, inboxSize), closed: make(chan struct{})}
}

func (c *conn) ReadFrom(buffer []byte) (int, net.Addr, error) {
	select {
	case <-c.closed:
		return 0, nil, net.ErrClosed
	case p := <-c.inbox:
		return copy(buffer, p.data), net.UDPAddrFromAddrPort(p.from), nil
	}
}

func (c *conn) WriteTo(data []byte, addr net.Addr) (int, error) {
	select {
	case <-c.closed:
		return 0, net.ErrClosed
	default:
	}
	to, ok := addr.(*net.UDPAddr)
	if !ok {
		return 0, net.InvalidAddrError("not a UDP address")
	}
	if target, delay := c.network.carry(c.host, to.AddrPort()); target != nil {
		target.arrive(packet{c.addr, bytes.Clone(data)}, delay)
	}
	return len(data), nil
}

func (c *conn) arrive(p packet, delay time.Duration) {
	if delay > 0 {
		time.AfterFunc(delay, func() { c.arrive(p, 0) })
		return
	}
	select {
	case c.inbox <- p:
	default:
	}
}

func (c *conn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return nil
}

func (c *conn) LocalAddr() net.Addr              { return net.UDPAddrFromAddrPort(c.addr) }
func (c *conn) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (c *conn) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (c *conn) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
