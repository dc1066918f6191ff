// Package mesh carries authenticated, encrypted messages among a cluster's members, on one UDP
// port each. It puts sockets and security around a route.Router.
//
// QUIC with mutual TLS does the handshakes and carries guests' calls. Members' packets travel
// beside it, sealed with keys from those handshakes; docs/mesh.md says why.
package mesh

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/route"
)

// Mesh is one member's end of the mesh. Its methods are safe for concurrent use, and none calls
// back. Only Close waits for anything, so the rest may be called under the caller's own lock.
type Mesh struct {
	config   Config
	process  uint64
	socket   *socket
	listener *quic.Listener

	ctx               context.Context
	cancel            context.CancelFunc
	workers, reader   sync.WaitGroup
	reading           sync.Once
	closing           func() error
	changed, troubled signal
	turns             chan struct{} // holds one value for each dial whose turn it is

	mu       sync.Mutex
	running  bool
	router   *route.Router
	output   routerOutput
	version  uint64 // the router's, when last signalled
	peers    map[string]*peer
	sessions map[sessionID]*session
	timer    *time.Timer
	wakeAt   clock.Time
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
func Listen(config Config) (m *Mesh, err error) {
	defer func() {
		if err != nil && config.Conn != nil {
			_ = config.Conn.Close()
		}
	}()
	if err := config.complete(); err != nil {
		return nil, BadConfig(err)
	}
	id, err := newIdentity(config.Secrets)
	if err != nil {
		return nil, BadConfig(err)
	}
	if config.Conn == nil {
		if config.Conn, err = bind(config.Listen); err != nil {
			return nil, err
		}
	}
	m = &Mesh{
		config: config, process: rand.Uint64(), socket: newSocket(config.Conn, id),
		changed: make(signal, 1), troubled: make(signal, 1), turns: make(chan struct{}, dialTurns),
		peers: map[string]*peer{}, sessions: map[sessionID]*session{}, timer: time.NewTimer(0),
	}
	if m.listener, err = m.socket.quic.Listen(id.tls, quicConfig()); err != nil {
		return nil, fmt.Errorf("starting QUIC: %w", err)
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.closing = sync.OnceValue(m.close)
	m.output.mesh = m
	m.router = route.New(config.Name, m.process, &m.output)
	m.SetPeers(config.Peers)
	return m, nil
}

// Run starts the mesh in the background, and returns.
func (m *Mesh) Run() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.running || m.ctx.Err() != nil {
		return
	}
	m.running = true
	m.timer.Reset(0)
	m.startReading()
	for _, work := range []func(){m.accept, m.keepTime, m.announceChanges, m.logTroubles} {
		m.workers.Go(work)
	}
}

func (m *Mesh) startReading() {
	m.reading.Do(func() { m.reader.Go(func() { m.socket.read(m.receive) }) })
}

// Close frees the port, and waits for every goroutine and callback to end.
func (m *Mesh) Close() error { return m.closing() }

func (m *Mesh) close() error {
	m.mu.Lock()
	m.cancel()
	m.timer.Stop()
	m.mu.Unlock()
	m.workers.Wait() // with the socket still open, so that they can hang up
	m.startReading() // if Run never did: the end of reading is what stops QUIC
	defer m.reader.Wait()
	return m.socket.close()
}

// Send sends up to route.MaxPayload bytes to another member. They arrive at most once, in any order.
func (m *Mesh) Send(to string, payload []byte, reach route.Reach) {
	m.update(func(now clock.Time) { m.router.Send(now, to, payload, reach) })
}

// Broadcast is Send to every other member.
func (m *Mesh) Broadcast(payload []byte, reach route.Reach) {
	m.update(func(now clock.Time) { m.router.Broadcast(now, payload, reach) })
}

// SetNote publishes up to route.MaxNote bytes, which appear in every member's View.
func (m *Mesh) SetNote(note []byte) {
	m.update(func(now clock.Time) { m.router.SetNote(now, note) })
}

// View returns the network as this member knows it.
func (m *Mesh) View() *route.View {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.router.View()
}

// SetPeers replaces the members and their addresses: at most route.MaxNodes, counting this one.
// A link that works is kept, even if its address has changed.
func (m *Mesh) SetPeers(addrs map[string]string) {
	m.update(func(now clock.Time) {
		m.router.SetPeers(now, slices.Collect(maps.Keys(addrs)))
		for name, p := range m.peers {
			if _, kept := addrs[name]; !kept {
				m.dropSessions(p, func(*session) bool { return true })
				delete(m.peers, name)
				m.troublesChanged()
			}
		}
		for name, addr := range addrs {
			if name == m.config.Name {
				continue
			}
			if m.peers[name] == nil {
				m.peers[name] = &peer{name: name}
			}
			if p := m.peers[name]; p.addr != addr {
				p.addr, p.dialAt, p.failures = addr, now, 0
				if p.abandonDial != nil {
					p.abandonDial()
				}
				m.dialIfNeeded(now, p)
			}
		}
	})
}
