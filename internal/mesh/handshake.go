package mesh

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/caucus/caucus/internal/clock"
)

const (
	// The pause between failed dials. A peer that comes back dials at once, without waiting for it.
	dialPause          = 50 * time.Millisecond
	dialPauseDoublings = 4
	// handshakeTime bounds a look-up, a dial and the hellos together.
	handshakeTime = 20 * time.Second
	keyLife       = time.Hour
	// Dials take turns, so that a large cluster's start does not swamp its processors with
	// handshakes that all time out. A turn is short, so that dead peers hold up nobody.
	dialTurns = 8
	dialTurn  = 250 * time.Millisecond
)

// dialIfNeeded starts a handshake with a peer that has no keys, has old ones, or has gone silent.
// Silence may be a cut, which the old keys will outlast, or a restart, perhaps at a new address.
func (m *Mesh) dialIfNeeded(now clock.Time, p *peer) {
	if !m.running || p.dialling || now < p.dialAt {
		return
	}
	if m.needsHandshake(now, p) {
		p.dialling = true
		m.workers.Go(func() { m.dialInTurn(p) })
	}
}

func (m *Mesh) needsHandshake(now clock.Time, p *peer) bool {
	return m.silent(now, p) || p.current != nil && now.Sub(p.current.madeAt) > keyLife
}

func (m *Mesh) dialInTurn(p *peer) {
	m.turns <- struct{}{}
	endTurn := sync.OnceFunc(func() { <-m.turns })
	defer endTurn()
	defer time.AfterFunc(dialTurn, endTurn).Stop()

	ctx, cancel := context.WithTimeout(m.ctx, handshakeTime)
	defer cancel()
	var addr string
	var patience time.Duration
	m.update(func(now clock.Time) {
		if p.dialling = m.needsHandshake(now, p); p.dialling { // it may have dialled us meanwhile
			// Short dials find a healed link soonest, but an overloaded peer needs a long one.
			addr, patience, p.abandonDial = p.addr, dialSilence<<(p.failures%3), cancel
		}
	})
	if addr != "" {
		m.finishDial(p, addr, m.shakeHands(ctx, p, addr, patience))
	}
}

func (m *Mesh) shakeHands(ctx context.Context, p *peer, addr string, patience time.Duration) error {
	conn, err := m.socket.dial(ctx, addr, patience)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	ours := m.hello()
	ours.Wants = p.name
	theirs, err := exchange(ctx, conn, addr, ours)
	if err == nil && m.join(conn, p.name, theirs.Process, true) != "" {
		return errLater
	}
	return err
}

func (m *Mesh) finishDial(p *peer, addr string, err error) {
	m.update(func(now clock.Time) {
		p.dialling = false
		if err == nil || addr != p.addr {
			return
		}
		p.dialAt = now.Add(dialPause << min(p.failures, dialPauseDoublings))
		p.failures++
		if m.silent(now, p) && !errors.Is(err, errLater) {
			m.setTrouble(p, err)
		}
	})
}

func (m *Mesh) hello() hello {
	return hello{Cluster: m.config.Cluster, Name: m.config.Name, Process: m.process}
}

// join makes a session from a connection to a named process, or says why not.
func (m *Mesh) join(conn *quic.Conn, name string, process uint64, dialler bool) refusal {
	s, err := exportSession(conn, m.config.Cluster, dialler)
	if err != nil {
		return refuseForNow
	}
	outcome := refuseForNow
	m.update(func(now clock.Time) {
		if p := m.peers[name]; p != nil {
			outcome = m.install(now, p, process, s)
		} else {
			outcome = refuseStranger
		}
	})
	return outcome
}

func (m *Mesh) accept() {
	for {
		conn, err := m.listener.Accept(m.ctx)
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
	dawdling.Stop() // a guest's request takes as long as it takes
	ours := m.reply(conn, theirs)
	dawdling.Reset(handshakeTime)
	if writeHello(stream, ours) == nil {
		<-conn.Context().Done() // hanging up first could lose the reply
	}
}

func (m *Mesh) reply(conn *quic.Conn, theirs hello) hello {
	ours := m.hello()
	switch {
	case theirs.Cluster != ours.Cluster:
		ours.Refusal = refuseCluster
	case theirs.Name == "":
		ours.Body = m.config.Serve(conn.Context(), theirs.Body)
	case theirs.Wants != ours.Name:
		ours.Refusal = refuseName
	default:
		ours.Refusal = m.join(conn, theirs.Name, theirs.Process, false)
	}
	return ours
}
