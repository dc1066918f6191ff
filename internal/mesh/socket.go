package mesh

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"golang.org/x/time/rate"

	"github.com/caucus/caucus/internal/clock"
)

// A packet's first byte tells its kind. QUIC always sets quicBit (RFC 9000, section 17).
const (
	packetSealed      = 1
	packetKnock       = 2
	packetCrashProof  = 3 // followed by the value
	packetNoKeys      = 4 // followed by the session ID of a sealed packet that could not be opened
	packetKnockAnswer = 5
	packetQuestion    = 6 // followed by a nonce and a knock
	packetAdmission   = 7 // followed by that nonce, and the milliseconds until the next question, or 0 to dial
	quicBit           = 0x40
)

const (
	maxDatagram = 1500
	// pollTime keeps a poll well within one time slice.
	pollTime  = 3 * time.Millisecond
	quicQueue = 512
	// noKeysRate lets a restarted member tell every client within a second.
	noKeysRate = MaxClients
)

// socket shares one UDP port between QUIC and the mesh's own packets.
type socket struct {
	conn       net.PacketConn
	raw        rawSocket
	identity   *identity
	gate       *gate
	quic       *quic.Transport
	listener   *quic.Listener // a member's only
	noKeys     *rate.Limiter  // likewise
	doorkeeper *doorkeeper    // likewise
	questions  sync.Map       // a client's: where to send each answer, by nonce
	toQUIC     chan datagram
	ended      chan struct{} // closed when reading has
	polled     [maxDatagram]byte
	// lookUpHost is DNS. Tests replace it.
	lookUpHost func(ctx context.Context, network, host string) ([]netip.Addr, error)
	reading    sync.Once
	reader     sync.WaitGroup
}

type datagram struct {
	from netip.AddrPort
	data []byte
	// waited is how long it lay in the socket, where the system tells. Round trips leave that out,
	// or a busy program would seem far away, and lose the lead to an idle one.
	waited time.Duration
}

// receiver takes a packet that is not part of a handshake. It may overwrite the packet.
type receiver func(datagram)

func dropPacket(datagram) {}

func newSocket(conn net.PacketConn, id *identity) *socket {
	s := &socket{
		conn: conn, raw: newRawSocket(conn), identity: id, gate: newGate(),
		toQUIC: make(chan datagram, quicQueue), ended: make(chan struct{}), lookUpHost: net.DefaultResolver.LookupNetIP,
	}
	s.quic = &quic.Transport{Conn: quicConn{conn, s}, ConnContext: s.gate.admitConn}
	return s
}

// newListeningSocket returns a member's socket.
func newListeningSocket(conn net.PacketConn, id *identity) (s *socket, err error) {
	s = newSocket(conn, id)
	s.noKeys, s.doorkeeper = rate.NewLimiter(noKeysRate, noKeysRate), newDoorkeeper()
	if s.listener, err = s.quic.Listen(id.tls, quicConfig()); err != nil {
		return nil, errors.Join(fmt.Errorf("starting QUIC: %w", err), s.close())
	}
	return s, nil
}

// startReading sorts packets until the socket is closed. The mesh's own are handled on the reading
// goroutine, so each costs one wake-up, and never waits behind a handshake.
func (s *socket) startReading(receive receiver) {
	s.reading.Do(func() { s.reader.Go(func() { s.read(receive) }) })
}

func (s *socket) read(receive receiver) {
	defer close(s.ended)
	buffer := make([]byte, maxDatagram)
	for {
		d, err := s.await(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil { // an oversized packet is an error on Windows
			s.sort(d, receive)
		}
	}
}

func (s *socket) await(buffer []byte) (datagram, error) {
	if s.raw.usable() {
		return s.raw.await(buffer)
	}
	size, from, err := s.conn.ReadFrom(buffer)
	return datagram{data: buffer[:max(size, 0)], from: addrPort(from)}, err
}

// poll does the reader's work while a busy program keeps the reader waiting. Calls must not overlap.
func (s *socket) poll(receive receiver) {
	for d := range s.waiting(s.polled[:]) {
		s.sort(d, receive)
	}
}

// waiting reads packets into buffer for a short time, or until there are no more. It takes no lock.
func (s *socket) waiting(buffer []byte) iter.Seq[datagram] {
	return func(yield func(datagram) bool) {
		for end := clock.Now().Add(pollTime); clock.Now() < end; {
			if d, ok := s.raw.take(buffer); !ok || !yield(d) {
				return
			}
		}
	}
}

func (s *socket) sort(d datagram, receive receiver) {
	switch packet, from := d.data, d.from; {
	case len(packet) == 0:
	case packet[0]&quicBit != 0:
		if len(s.toQUIC) < quicQueue && s.gate.admitsPacket(from) {
			select {
			case s.toQUIC <- datagram{from: from, data: bytes.Clone(packet)}:
			default:
			}
		}
	case packet[0] == packetKnock:
		if s.identity.acceptsKnock(packet) {
			s.gate.know(from, addressHeard)
			if s.listener != nil && !s.raw.backlogged() {
				s.write([]byte{packetKnockAnswer}, from)
			}
		}
	case packet[0] == packetKnockAnswer:
		if s.gate.awaits(from) {
			s.gate.know(from, addressHeard)
		}
	case packet[0] == packetQuestion:
		s.answerQuestion(d)
	case packet[0] == packetAdmission:
		s.hearAdmission(packet)
	default:
		receive(d)
	}
}

// write ignores failures: to the layers above, an unreachable network is one more dead link.
func (s *socket) write(packet []byte, to netip.AddrPort) {
	if !s.raw.send(packet, to) {
		_, _ = s.conn.WriteTo(packet, net.UDPAddrFromAddrPort(to))
	}
}

// sayNoKeys answers a packet of an unknown session, so that a client need not wait out a silence to
// learn of a restart. The answer is shorter than the packet, and so amplifies nothing.
func (s *socket) sayNoKeys(id sessionID, to netip.AddrPort) {
	if s.noKeys != nil && s.noKeys.Allow() && !s.raw.backlogged() {
		s.write(binary.BigEndian.AppendUint32([]byte{packetNoKeys}, uint32(id)), to)
	}
}

func parseNoKeys(packet []byte) (id sessionID, ok bool) {
	if len(packet) != 1+4 || packet[0] != packetNoKeys {
		return 0, false
	}
	return sessionID(binary.BigEndian.Uint32(packet[1:])), true
}

func (s *socket) close() error {
	s.startReading(dropPacket) // if nothing has yet: the end of reading is what stops QUIC
	defer s.reader.Wait()
	return errors.Join(s.conn.Close(), s.quic.Close())
}

// quicConn is the socket as quic-go sees it. Reading ends when the real socket is closed.
type quicConn struct {
	net.PacketConn
	socket *socket
}

func (c quicConn) ReadFrom(buffer []byte) (int, net.Addr, error) {
	select {
	case packet := <-c.socket.toQUIC:
		return copy(buffer, packet.data), net.UDPAddrFromAddrPort(packet.from), nil
	case <-c.socket.ended:
		return 0, nil, io.EOF // quic-go would take net.ErrClosed for a passing fault
	}
}

// WriteTo keeps dials to dead hosts from filling the send buffer.
func (c quicConn) WriteTo(packet []byte, to net.Addr) (int, error) {
	if c.socket.gate.awaits(addrPort(to)) && c.socket.raw.backlogged() {
		return len(packet), nil
	}
	return c.PacketConn.WriteTo(packet, to)
}

// The real socket's settings are not quic-go's to change, or to warn about.

func (quicConn) SetReadDeadline(time.Time) error { return nil }
func (quicConn) SetReadBuffer(int) error         { return nil }
func (quicConn) SetWriteBuffer(int) error        { return nil }
