package mesh

import (
	"time"

	"github.com/caucus/caucus/internal/clock"
)

// A packet to a peer that has been quiet for this long is probably sent in vain.
const overdue = 250 * time.Millisecond

// delivery keeps a message until the lock is free.
type delivery struct {
	from    string
	message []byte
}

// receive takes each packet that is not part of a handshake.
func (e *endpoint) receive(d datagram) {
	packet, from := d.data, d.from
	id, sealed := sessionOf(packet)
	if !sealed {
		e.role.notice(packet)
		return
	}
	e.inbound.Lock()
	defer e.inbound.Unlock()
	e.delivered.from = ""
	e.update(func(now clock.Time) {
		s := e.sessions[id]
		if s == nil {
			e.socket.sayNoKeys(id, from)
			return
		}
		content, newest, ok := s.open(packet)
		if !ok {
			return
		}
		if newest && from != s.addr {
			e.follow(s, from)
		}
		e.use(now, s)
		if !e.hearBypass(s.peer, content) {
			e.role.hear(now, now.Add(-d.waited), s.peer, content)
		}
	})
	if e.delivered.from != "" {
		e.onReceive(e.delivered.from, e.delivered.message)
	}
}

func (e *endpoint) deliver(from string, payload []byte) {
	e.delivered = delivery{from, append(e.delivered.message[:0], payload...)}
}

// transmit seals a packet for a peer, and sends it on the direct link.
func (e *endpoint) transmit(to *peer, content []byte) {
	if to == nil || to.current == nil || e.now.Sub(to.heardAt) > overdue && e.socket.raw.backlogged() {
		return
	}
	if packet, ok := to.current.seal(e.sealed[:], content); ok {
		e.socket.write(packet, to.current.addr)
	}
}

// routerOutput connects a member's router to its peers.
type routerOutput struct{ *endpoint }

func (o routerOutput) Transmit(to string, packet []byte)   { o.transmit(o.peers[to], packet) }
func (o routerOutput) Deliver(from string, payload []byte) { o.deliver(from, payload) }

// directOutput connects either end of a link between a client and a member to the other.
type directOutput struct {
	*endpoint
	other *peer
}

func (o directOutput) Transmit(_ string, packet []byte)    { o.transmit(o.other, packet) }
func (o directOutput) Deliver(from string, payload []byte) { o.deliver(from, payload) }
