package mesh

import (
	"context"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/meshpb"
	"github.com/caucus/caucus/internal/mesh/route"
)

// MaxClients is how many clients a member serves.
const MaxClients = 2000

const (
	// clientMemory is how long a silent client's keys are kept. One that comes back later is told
	// to shake hands again, so a member that is full forgets sooner.
	clientMemory         = time.Minute
	clientMemoryWhenFull = 5 * time.Second
	sweepInterval        = time.Second
	// clientAssembly bounds the bytes of one client's messages that are still in pieces.
	clientAssembly = 4 * route.MaxPayload
)

func (m *Mesh) accept() {
	for {
		conn, err := m.socket.listener.Accept(m.ctx)
		if err != nil {
			return
		}
		m.workers.Go(func() { m.answer(conn) })
	}
}

// answer is the listener's half of a connection.
func (m *Mesh) answer(conn *quic.Conn) {
	defer hangUp(conn)
	defer context.AfterFunc(m.ctx, func() { hangUp(conn) })()
	dawdling := time.AfterFunc(handshakeTime, func() { hangUp(conn) })
	defer dawdling.Stop()
	stream, err := conn.AcceptStream(m.ctx)
	if err != nil {
		return
	}
	theirs, err := readHello(stream)
	if err != nil {
		return
	}
	dawdling.Stop() // a call takes as long as it takes
	ours := m.reply(conn, theirs)
	dawdling.Reset(handshakeTime)
	if writeHello(stream, ours) == nil {
		<-conn.Context().Done() // hanging up first could lose the reply
	}
}

func (m *Mesh) reply(conn *quic.Conn, theirs *hello) *hello {
	ours := m.hello()
	switch {
	case theirs.Cluster != ours.Cluster:
		ours.Refusal = meshpb.Refusal_OTHER_CLUSTER
	case theirs.Name == "":
		ours.Body = m.config.Serve(conn.Context(), theirs.Body)
	default:
		m.meet(theirs.Name, theirs.Introduction)
		ours.Refusal = m.admit(conn, theirs)
		ours.Introduction = m.introduce()
	}
	return ours
}

func (m *Mesh) admit(conn *quic.Conn, theirs *hello) refusal {
	client := IsClient(theirs.Name)
	if joining := client && theirs.Wants == ""; !joining && theirs.Wants != m.name {
		return meshpb.Refusal_OTHER_NAME
	}
	return m.link(conn, false, func(now clock.Time, s *session) refusal {
		if client {
			return m.installClient(now, theirs, s)
		}
		return m.install(now, m.peers[theirs.Name], theirs.Process, s)
	})
}

func (m *Mesh) installClient(now clock.Time, theirs *hello, s *session) refusal {
	client := m.clients[theirs.Name]
	if client == nil {
		if len(m.clients) >= MaxClients {
			m.sweepClients(now, clientMemoryWhenFull)
		}
		if len(m.clients) >= MaxClients {
			return meshpb.Refusal_TOO_MANY_CLIENTS
		}
		client = &peer{name: theirs.Name}
		m.makeDirect(client, clientAssembly)
		m.clients[client.name] = client
	}
	return m.install(now, client, theirs.Process, s)
}

// sweepClients forgets the clients that have been silent for longer than memory, and tidies the rest.
func (m *Mesh) sweepClients(now clock.Time, memory time.Duration) {
	for id, client := range m.clients {
		if now.Sub(client.heardAt) > memory {
			m.dropSessions(client, everySession)
			delete(m.clients, id)
		} else {
			m.tidy(now, client)
		}
	}
}
