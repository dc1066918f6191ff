package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

const (
	// firstLookUp is how long a start waits for DNS, so that it can report a port that is taken.
	firstLookUp = 250 * time.Millisecond
	bindPause   = 250 * time.Millisecond
	// socketBuffer rides out a burst of fragments or junk. The system may grant less.
	socketBuffer = 4 << 20
)

// bind opens a UDP port. Its error matches ErrOwnAddress if a change in DNS could cure it: a new
// pod's name at first has no address, or still has that of the pod before.
func bind(ctx context.Context, addr string) (net.PacketConn, error) {
	conn, err := new(net.ListenConfig).ListenPacket(ctx, "udp", addr)
	if err == nil {
		udp := conn.(*net.UDPConn)
		_, _ = udp.SetReadBuffer(socketBuffer), udp.SetWriteBuffer(socketBuffer) // the defaults work too
		return conn, nil
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	_, lookUpFailed := errors.AsType[*net.DNSError](err)
	_, notLiteral := netip.ParseAddrPort(addr)
	if lookUpFailed || notLiteral != nil && (ctx.Err() != nil || errors.Is(err, syscall.EADDRNOTAVAIL)) {
		return nil, fmt.Errorf("%s %w (%s); check its spelling and DNS, or name an address of this host with --listen", addr, ErrOwnAddress, err.Error())
	}
	return nil, fmt.Errorf("cannot listen on UDP %s: %w; free that port, or name another address of this host with --listen", addr, err)
}

func (m *Mesh) bindAtStart() (err error) {
	if m.config.Conn != nil {
		m.socket, err = newListeningSocket(m.config.Conn, m.identity)
		return err
	}
	if m.socket, err = m.bindWithin(firstLookUp); errors.Is(err, ErrOwnAddress) {
		m.setOwnTrouble(m.name, err)
		return nil
	}
	return err
}

// PortTrouble says why the member has not bound its port yet, or is nil once it has.
func (m *Mesh) PortTrouble() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.troubles[m.name]
}

func (m *Mesh) bindWithin(limit time.Duration) (*socket, error) {
	ctx, cancel := context.WithTimeout(m.ctx, limit)
	defer cancel()
	conn, err := m.config.bind(ctx, m.config.Listen)
	if err != nil {
		return nil, err
	}
	return newListeningSocket(conn, m.identity)
}

func (m *Mesh) bindWhenPossible() {
	for clock.Sleep(m.ctx, bindPause) {
		s, err := m.bindWithin(handshakeTime)
		m.mu.Lock()
		m.socket = s // even if Close has begun, since that is what closes it
		m.setOwnTrouble(m.name, err)
		m.mu.Unlock()
		if err == nil {
			m.update(func(now clock.Time) {
				m.tendAt = now
				m.start()
			})
			return
		}
	}
}

// closeOnError keeps the promise that a failed start closes the socket that it was given.
func closeOnError(conn net.PacketConn, err *error) {
	if *err != nil && conn != nil {
		_ = conn.Close()
	}
}
