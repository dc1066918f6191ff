package mesh

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/quic-go/quic-go"
)

// A packet's first byte tells its kind. QUIC always sets quicBit (RFC 9000, section 17).
const (
	packetSealed = 1
	packetKnock  = 2
	quicBit      = 0x40
)

const (
	maxDatagram = 1500
	// socketBuffer rides out a burst of fragments or junk. The system may grant less.
	socketBuffer = 2 << 20
	quicQueue    = 512
)

// socket shares one UDP port between sealed packets and QUIC.
type socket struct {
	conn     net.PacketConn
	identity *identity
	gate     *gate
	quic     *quic.Transport
	toQUIC   chan datagram
}

type datagram struct {
	from net.Addr
	data []byte
}

func bind(addr string) (net.PacketConn, error) {
	conn, err := net.ListenPacket("udp", addr)
	if err != nil {
		if op, ok := errors.AsType[*net.OpError](err); ok {
			err = op.Err
		}
		return nil, fmt.Errorf("cannot listen on UDP %s: %w; free that port, or name another address of this host with --listen", addr, err)
	}
	udp := conn.(*net.UDPConn)
	_, _ = udp.SetReadBuffer(socketBuffer), udp.SetWriteBuffer(socketBuffer) // the defaults work too
	return conn, nil
}

func newSocket(conn net.PacketConn, id *identity) *socket {
	s := &socket{conn: conn, identity: id, gate: newGate(), toQUIC: make(chan datagram, quicQueue)}
	s.quic = &quic.Transport{Conn: quicConn{conn, s.gate, s.toQUIC}, ConnContext: s.gate.admitConn}
	return s
}

// read sorts packets until the socket is closed. Sealed ones are handled on this goroutine, so
// each costs one wake-up, and never waits behind a handshake.
func (s *socket) read(sealed func(packet []byte)) {
	defer close(s.toQUIC)
	buffer := make([]byte, maxDatagram)
	for {
		size, from, err := s.conn.ReadFrom(buffer)
		switch packet := buffer[:size]; {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil || size == 0: // such as an oversized packet, on Windows
		case packet[0] == packetSealed:
			sealed(packet)
		case packet[0] == packetKnock && s.identity.acceptsKnock(packet):
			s.gate.know(from, standingHeard)
		case packet[0]&quicBit != 0 && len(s.toQUIC) < quicQueue && s.gate.admitsPacket(from):
			s.toQUIC <- datagram{from, bytes.Clone(packet)}
		}
	}
}

// write ignores failures: to the layers above, an unreachable network is one more dead link.
func (s *socket) write(packet []byte, to net.Addr) { _, _ = s.conn.WriteTo(packet, to) }

// close needs read to have been started.
func (s *socket) close() error { return errors.Join(s.conn.Close(), s.quic.Close()) }

// quicConn is the socket as quic-go sees it. Reading ends when the real socket is closed.
type quicConn struct {
	net.PacketConn
	gate  *gate
	inbox <-chan datagram
}

func (c quicConn) ReadFrom(buffer []byte) (int, net.Addr, error) {
	packet, open := <-c.inbox
	if !open {
		return 0, nil, io.EOF // quic-go would take net.ErrClosed for a passing fault
	}
	return copy(buffer, packet.data), packet.from, nil
}

// WriteTo keeps dials to dead hosts from filling the send buffer.
func (c quicConn) WriteTo(packet []byte, to net.Addr) (int, error) {
	if c.gate.awaits(to) && backlogged(c.PacketConn) {
		return len(packet), nil
	}
	return c.PacketConn.WriteTo(packet, to)
}

// The real socket's settings are not quic-go's to change, or to warn about.

func (quicConn) SetReadDeadline(time.Time) error { return nil }
func (quicConn) SetReadBuffer(int) error         { return nil }
func (quicConn) SetWriteBuffer(int) error        { return nil }
