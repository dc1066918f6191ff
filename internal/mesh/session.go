package mesh

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/replay"
)

// A sealed packet is:
//
//	packetSealed (1) | receiver's session ID (4) | counter (8) | AES-256-GCM of the content
//
// The ID and the counter are the nonce, so changing either fails the tag.
const (
	sealedHeader = 13
	keySize      = 32
	halfSize     = keySize + 4
)

// Keys are replaced once they are worn, and are never used once they are spent, even if no
// handshake succeeds. The limits on packets are those of RFC 9001, section 6.6, for AES-GCM.
const (
	maxSealed    = 1 << 23
	maxForgeries = 1 << 52
	maxKeyLife   = 24 * time.Hour

	wornSealed = maxSealed / 2
	keyLife    = time.Hour
)

type sessionID uint32

// half is one direction of a session.
type half struct {
	id   sessionID
	aead cipher.AEAD
}

// session holds the keys of one handshake. It has no time-out and no congestion state, so it
// carries packets the moment that a link heals.
type session struct {
	in, out         half
	sent, forgeries atomic.Uint64 // the bypass counts them too, without the lock
	window          replay.Window

	peer    *peer
	addr    netip.AddrPort
	madeAt  clock.Time
	usedAt  clock.Time // when it was made, or last brought a packet
	dialled bool
}

// exportSession draws keys from a finished TLS handshake (RFC 8446, section 7.5).
func exportSession(conn *quic.Conn, cluster string, dialler bool) (*session, error) {
	state := conn.ConnectionState().TLS
	material, err := state.ExportKeyingMaterial("EXPORTER-caucus-datagrams", []byte(cluster), 2*halfSize)
	if err != nil {
		return nil, err
	}
	return newSession(material, addrPort(conn.RemoteAddr()), dialler)
}

func newSession(material []byte, addr netip.AddrPort, dialler bool) (*session, error) {
	s := &session{addr: addr, dialled: dialler}
	for i, h := range []*half{&s.in, &s.out} {
		secret := material[i*halfSize:]
		block, err := aes.NewCipher(secret[:keySize])
		if err != nil {
			return nil, err
		}
		if h.aead, err = cipher.NewGCM(block); err != nil {
			return nil, err
		}
		h.id = sessionID(binary.BigEndian.Uint32(secret[keySize:]))
	}
	if dialler {
		s.in, s.out = s.out, s.in
	}
	return s, nil
}

// worn counts both directions, since a member cannot dial a client.
func (s *session) worn(now clock.Time) bool {
	return max(s.sent.Load(), s.window.Highest()) >= wornSealed || now.Sub(s.madeAt) > keyLife
}

func (s *session) spent(now clock.Time) bool {
	return s.sent.Load() >= maxSealed || s.forgeries.Load() >= maxForgeries || now.Sub(s.madeAt) > maxKeyLife
}

// seal writes a packet into buffer, unless the key has sealed all that it may.
func (s *session) seal(buffer, content []byte) (packet []byte, ok bool) {
	counter := s.sent.Add(1)
	if counter > maxSealed {
		return nil, false
	}
	packet = binary.BigEndian.AppendUint32(append(buffer[:0], packetSealed), uint32(s.out.id))
	packet = binary.BigEndian.AppendUint64(packet, counter)
	return s.out.aead.Seal(packet, packet[1:sealedHeader], content, nil), true
}

func sessionOf(packet []byte) (id sessionID, ok bool) {
	if len(packet) < sealedHeader || packet[0] != packetSealed {
		return 0, false
	}
	return sessionID(binary.BigEndian.Uint32(packet[1:])), true
}

// open decrypts in place a packet that sessionOf accepts, unless it is forged or repeated. The
// packet is the newest if no later one has overtaken it.
func (s *session) open(packet []byte) (content []byte, newest, ok bool) {
	if content, ok = s.decrypt(packet); !ok {
		return nil, false, false
	}
	counter := binary.BigEndian.Uint64(packet[5:])
	newest = counter > s.window.Highest()
	return content, newest, s.window.Admit(counter)
}

// decrypt is open without the test for repeats.
func (s *session) decrypt(packet []byte) (content []byte, ok bool) {
	if s.forgeries.Load() >= maxForgeries {
		return nil, false
	}
	sealed := packet[sealedHeader:]
	content, err := s.in.aead.Open(sealed[:0], packet[1:sealedHeader], sealed, nil)
	if err != nil {
		s.forgeries.Add(1)
	}
	return content, err == nil
}
