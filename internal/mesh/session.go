package mesh

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"net"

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

type sessionID uint32

// half is one direction of a session.
type half struct {
	id   sessionID
	aead cipher.AEAD
}

// session holds the keys of one handshake. It has no time-out and no congestion state, so it
// carries packets the moment that a link heals.
type session struct {
	in, out half
	sent    uint64
	window  replay.Window

	peer    *peer
	addr    net.Addr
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
	return newSession(material, conn.RemoteAddr(), dialler)
}

func newSession(material []byte, addr net.Addr, dialler bool) (*session, error) {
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

// seal writes a packet into buffer.
func (s *session) seal(buffer, content []byte) []byte {
	s.sent++
	packet := binary.BigEndian.AppendUint32(append(buffer[:0], packetSealed), uint32(s.out.id))
	packet = binary.BigEndian.AppendUint64(packet, s.sent)
	return s.out.aead.Seal(packet, packet[1:sealedHeader], content, nil)
}

func sessionOf(packet []byte) (id sessionID, ok bool) {
	if len(packet) < sealedHeader {
		return 0, false
	}
	return sessionID(binary.BigEndian.Uint32(packet[1:])), true
}

// open decrypts in place a packet that sessionOf accepts, unless it is forged or repeated.
func (s *session) open(packet []byte) (content []byte, ok bool) {
	sealed := packet[sealedHeader:]
	content, err := s.in.aead.Open(sealed[:0], packet[1:sealedHeader], sealed, nil)
	return content, err == nil && s.window.Admit(binary.BigEndian.Uint64(packet[5:]))
}
