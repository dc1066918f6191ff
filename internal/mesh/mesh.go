// Package mesh carries authenticated, encrypted messages among a cluster's members, and between
// them and its clients, on one UDP port each. It puts sockets and security around package route.
//
// QUIC with mutual TLS does the handshakes and carries calls. All other packets travel beside it,
// sealed with keys from those handshakes; docs/mesh.md says why.
package mesh

import (
	"maps"
	"slices"

	"golang.org/x/time/rate"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/route"
)

// Mesh is one member's end of the mesh. Its methods are safe for concurrent use, and none calls
// back. Only Close waits for anything, so the rest may be called under the caller's own lock.
type Mesh struct {
	endpoint
	config      Config
	crashProofs *rate.Limiter

	router  *route.Router
	version uint64 // the router's, when last signalled
	clients map[string]*peer
	sweptAt clock.Time // when the clients were last looked over
}

// Start is Listen and Run. Callbacks may fire before it returns.
func Start(config Config) (*Mesh, error) {
	m, err := Listen(config)
	if err == nil {
		m.Run()
	}
	return m, err
}

// Listen checks config and binds the port. Nothing is sent, read or called back until Run.
// If the member's own host name does not lead to this host yet, Run keeps trying to bind, and
// Troubles has the cause under the member's own name.
func Listen(config Config) (_ *Mesh, err error) {
	defer closeOnError(config.Conn, &err)
	if err := config.complete(); err != nil {
		return nil, BadConfig(err)
	}
	id, err := newIdentity(config.Secrets)
	if err != nil {
		return nil, BadConfig(err)
	}
	m := &Mesh{config: config, crashProofs: rate.NewLimiter(crashProofRate, crashProofBurst), clients: map[string]*peer{}}
	m.init(m, config.settings(), id)
	m.router = route.New(config.Name, m.process, routerOutput{&m.endpoint})
	if err := m.bindAtStart(); err != nil {
		return nil, err
	}
	m.SetPeers(config.Peers)
	return m, nil
}

// Send sends up to route.MaxPayload bytes to another member, or to a client. They arrive at most
// once, in any order. A client is reached only by its direct link, whatever the reach.
func (m *Mesh) Send(to string, payload []byte, reach route.Reach) {
	m.update(func(now clock.Time) {
		if client := m.clients[to]; client != nil {
			client.direct.Send(now, payload)
		} else if !m.answerAsker(to, payload) {
			m.router.Send(now, to, payload, reach)
		}
	})
}

// Broadcast is Send to every other member.
func (m *Mesh) Broadcast(payload []byte, reach route.Reach) {
	m.update(func(now clock.Time) { m.router.Broadcast(now, payload, reach) })
}

// SetNote publishes up to route.MaxNote bytes, which appear in every member's View.
func (m *Mesh) SetNote(note []byte) {
	m.update(func(now clock.Time) { m.router.SetNote(now, note) })
}

// View returns the network as this member knows it. Clients are no part of it.
func (m *Mesh) View() *route.View {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.router.View()
}

// SetPeers replaces the members and their addresses. The list need not name this member. Of more
// than route.MaxNodes, counting this one, those that sort last are left out. A link that works is
// kept, even if its address has changed.
func (m *Mesh) SetPeers(addrs map[string]string) {
	m.update(func(now clock.Time) {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(addrs)), func(name string) bool { return name == m.name || IsClient(name) })
		names = names[:min(len(names), route.MaxNodes-1)]
		m.router.SetPeers(now, names)
		m.setPeers(now, names, addrs)
	})
}

func (m *Mesh) start() {
	if m.socket == nil {
		m.workers.Go(m.bindWhenPossible)
		return
	}
	m.socket.startReading(m.receive)
	m.workers.Go(m.accept)
}

func (m *Mesh) hear(now, arrived clock.Time, from *peer, content []byte) {
	if from.direct != nil {
		from.direct.Receive(now, arrived, content)
	} else {
		m.router.ReceiveLate(now, arrived, from.name, content)
	}
}

func (m *Mesh) greet(now clock.Time, to *peer) {
	if to.direct != nil {
		to.direct.Greet(now)
	} else {
		m.router.Greet(now, to.name)
	}
}

func (m *Mesh) silent(now clock.Time, p *peer) bool { return now.Sub(p.heardAt) > m.router.Patience() }

func (m *Mesh) advance(now clock.Time) clock.Time {
	next := m.router.Tick(now)
	if version := m.router.Version(); version != m.version {
		m.version = version
		m.changed.raise()
	}
	return min(next, m.sweptAt.Add(sweepInterval))
}

func (m *Mesh) tend(now clock.Time) {
	if now.Sub(m.sweptAt) >= sweepInterval {
		m.sweptAt = now
		m.sweepClients(now, clientMemory)
	}
}
