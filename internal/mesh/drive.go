package mesh

import (
	"github.com/caucus/caucus/internal/clock"
)

// update changes the mesh's state under its lock, then does whatever that made due. After Close
// it does nothing.
func (m *Mesh) update(change func(now clock.Time)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return
	}
	now := m.config.Clock()
	m.output.now = now
	change(now)
	if next := m.router.Tick(now); next < m.wakeAt {
		m.wakeAt = next
		m.timer.Reset(next.Sub(now))
	}
	if version := m.router.Version(); version != m.version {
		m.version = version
		m.changed.raise()
	}
}

func (m *Mesh) keepTime() {
	for {
		select {
		case <-m.ctx.Done():
			return
		case <-m.timer.C:
		}
		m.update(func(now clock.Time) {
			m.wakeAt = clock.Never
			for _, p := range m.peers {
				m.tidy(now, p)
				m.dialIfNeeded(now, p)
			}
		})
	}
}

// receive takes a packet that claims to be sealed. Only the reading goroutine calls it.
func (m *Mesh) receive(packet []byte) {
	id, ok := sessionOf(packet)
	if !ok {
		return
	}
	m.output.sender = ""
	m.update(func(now clock.Time) {
		s := m.sessions[id]
		if s == nil {
			return
		}
		if content, ok := s.open(packet); ok {
			m.use(now, s)
			m.router.Receive(now, s.peer.name, content)
		}
	})
	if m.output.sender != "" {
		m.config.Receive(m.output.sender, m.output.message)
	}
}

// routerOutput seals the router's packets, and keeps a delivered message until the lock is free.
type routerOutput struct {
	mesh    *Mesh
	now     clock.Time
	sealed  [maxDatagram]byte
	sender  string
	message []byte
}

func (o *routerOutput) Transmit(neighbour string, packet []byte) {
	m, p := o.mesh, o.mesh.peers[neighbour]
	if p == nil || p.current == nil {
		return
	}
	if overdue := o.now.Sub(p.heardAt) > m.router.Patience()/3; !overdue || !backlogged(m.socket.conn) {
		m.socket.write(p.current.seal(o.sealed[:], packet), p.current.addr)
	}
}

func (o *routerOutput) Deliver(from string, payload []byte) {
	o.sender, o.message = from, append(o.message[:0], payload...)
}

func (m *Mesh) announceChanges() {
	for m.changed.wait(m.ctx) {
		m.config.Changed()
	}
}
