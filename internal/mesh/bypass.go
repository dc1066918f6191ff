package mesh

import (
	"net/netip"
	"strings"

	"github.com/caucus/caucus/internal/mesh/route"
)

// The bypass carries a question to every member, and their answers back, while the asker's mesh is
// held up under one of its locks. It takes no lock, and so has no routes, pieces or test for repeats.
//
// A member receives a question as any message, from an address that ends in askerSuffix. Whatever it
// sends to that address is an answer.
const (
	askerSuffix = "?"

	// These begin the content of a sealed packet.
	contentQuestion = route.Foreign
	contentAnswer   = route.Foreign + 1
)

// line is a session with a member, as it was when the lines were last noted.
type line struct {
	session *session
	addr    netip.AddrPort
	current bool
}

type lines struct {
	socket *socket
	all    []line
}

func (e *endpoint) noteLines() {
	if e.socket == nil {
		return
	}
	noted := &lines{socket: e.socket}
	for _, p := range e.peers {
		for _, s := range p.sessions {
			noted.all = append(noted.all, line{s, s.addr, s == p.current})
		}
	}
	e.lines.Store(noted)
}

// Ask sends a question that fits one packet to each member, on the direct link. Answers go to take
// from then on, which must not block. One may come twice.
func (e *endpoint) Ask(question []byte, take func(answer []byte)) {
	noted := e.lines.Load()
	if noted == nil {
		return
	}
	e.takeAnswer.Store(&take)
	content, buffer := append([]byte{contentQuestion}, question...), make([]byte, maxDatagram)
	for _, l := range noted.all {
		if !l.current {
			continue
		}
		if packet, ok := l.session.seal(buffer, content); ok {
			noted.socket.raw.send(packet, l.addr)
		}
	}
}

// ReadAnswers empties the socket, and drops all that is not an answer.
func (e *endpoint) ReadAnswers() {
	noted := e.lines.Load()
	if noted == nil {
		return
	}
	for d := range noted.socket.waiting(make([]byte, maxDatagram)) {
		id, sealed := sessionOf(d.data)
		for _, l := range noted.all {
			if !sealed || l.session.in.id != id {
				continue
			}
			if content, ok := l.session.decrypt(d.data); ok {
				e.hearAnswer(content)
			}
		}
	}
}

func (e *endpoint) hearAnswer(content []byte) {
	if take := e.takeAnswer.Load(); take != nil && len(content) > 0 && content[0] == contentAnswer {
		(*take)(content[1:])
	}
}

// hearBypass reports whether content is the bypass's.
func (e *endpoint) hearBypass(from *peer, content []byte) bool {
	if len(content) == 0 || content[0] < route.Foreign {
		return false
	}
	if content[0] == contentQuestion {
		e.deliver(from.name+askerSuffix, content[1:])
	} else if !IsClient(from.name) {
		e.hearAnswer(content)
	}
	return true
}

// answerAsker reports whether an address is an asker's.
func (m *Mesh) answerAsker(to string, payload []byte) bool {
	name, asked := strings.CutSuffix(to, askerSuffix)
	if asked && len(payload) < route.MaxPacket {
		asker := m.peers[name]
		if IsClient(name) {
			asker = m.clients[name]
		}
		m.transmit(asker, append([]byte{contentAnswer}, payload...))
	}
	return asked
}
