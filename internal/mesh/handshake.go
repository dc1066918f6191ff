package mesh

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/meshpb"
)

const (
	// The pause between failed dials. A member that comes back dials at once, without waiting for it.
	dialPause          = 50 * time.Millisecond
	dialPauseDoublings = 4
	// handshakeTime bounds a look-up, a dial and the hellos together.
	handshakeTime = 20 * time.Second
	// Dials take turns, so that a large cluster's start does not swamp its processors with
	// handshakes that all time out. A turn is short, so that dead peers hold up nobody.
	dialTurns = 8
	dialTurn  = 250 * time.Millisecond
)

// pauseAfter varies, so that a crowd that was turned away together does not come back together.
func pauseAfter(failures int) time.Duration {
	longest := dialPause << min(failures, dialPauseDoublings)
	return longest - rand.N(longest/2)
}

// patienceAfter varies too: short dials find a healed link soonest, but an overloaded peer needs a long one.
func patienceAfter(failures int) time.Duration { return dialSilence << (failures % 3) }

// dialIfNeeded starts a handshake with a peer that has no keys, has old ones, or has gone silent.
// Silence may be a cut, which the old keys will outlast, or a restart, perhaps at a new address.
func (e *endpoint) dialIfNeeded(now clock.Time, p *peer) {
	switch {
	case e.socket == nil || p.dialling || !e.needsHandshake(now, p):
	case now < p.dialAt:
		e.tendAt = min(e.tendAt, p.dialAt)
	default:
		p.dialling = true
		e.workers.Go(func() { e.inTurn(func(ctx context.Context) { e.dialPeer(ctx, p) }) })
	}
}

func (e *endpoint) needsHandshake(now clock.Time, p *peer) bool {
	return e.down(now, p) || p.current != nil && p.current.worn(now)
}

func (e *endpoint) inTurn(dial func(ctx context.Context)) {
	e.turns <- struct{}{}
	endTurn := sync.OnceFunc(func() { <-e.turns })
	defer endTurn()
	defer time.AfterFunc(dialTurn, endTurn).Stop()
	ctx, cancel := context.WithTimeout(e.ctx, handshakeTime)
	defer cancel()
	dial(ctx)
}

func (e *endpoint) dialPeer(ctx context.Context, p *peer) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var listed, addr string
	var patience time.Duration
	e.update(func(now clock.Time) {
		if p.dialling = e.needsHandshake(now, p); p.dialling { // it may have dialled us meanwhile
			listed, addr, patience, p.abandonDial = p.addr, p.nextAddr(), patienceAfter(p.failures), cancel
		}
	})
	if patience == 0 {
		return
	}
	targets, err := e.socket.resolve(ctx, addr)
	if err == nil {
		e.update(func(clock.Time) {
			if addr == p.addr {
				e.setResolved(p, targets)
			}
			if len(p.sessions) == 0 && slices.ContainsFunc(targets, func(t netip.AddrPort) bool { return e.joining[t] }) {
				err = errLater // one handshake is enough
			}
		})
	}
	if err == nil {
		err = e.shakeHands(ctx, addr, targets, patience, p.name, func(clock.Time, string) *peer { return e.peers[p.name] })
	}
	e.update(func(now clock.Time) {
		p.dialling = false
		if err == nil || listed != p.addr {
			return
		}
		p.dialAt = now.Add(pauseAfter(p.failures))
		p.failures++
		e.tendAt = min(e.tendAt, p.dialAt)
		if e.down(now, p) && !errors.Is(err, errLater) {
			e.setTrouble(p, err)
		}
	})
}

// shakeHands makes a link to the member at one of the targets, which addr stands for. Once that
// member has been met, find is called under the lock to give its peer, or nil.
func (e *endpoint) shakeHands(ctx context.Context, addr string, targets []netip.AddrPort, patience time.Duration,
	wants string, find func(now clock.Time, name string) *peer,
) error {
	conn, err := e.socket.dial(ctx, addr, targets, patience)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	ours := e.hello()
	ours.Wants, ours.Introduction = wants, e.introduce()
	theirs, err := exchange(ctx, conn, addr, ours)
	if err != nil {
		return err
	}
	if theirs.Cluster == ours.Cluster {
		e.meet(theirs.Name, theirs.Introduction)
	}
	if err := refusalError(ours, theirs, addr); err != nil {
		return err
	}
	install := func(now clock.Time, s *session) refusal {
		return e.install(now, find(now, theirs.Name), theirs.Process, s)
	}
	if e.link(conn, true, install) != meshpb.Refusal_NONE {
		return errLater
	}
	return nil
}

func (e *endpoint) hello() *hello {
	return &hello{Cluster: e.cluster, Name: e.name, Process: e.process}
}

// link draws a session's keys from a connection, and has install add it under the lock.
func (e *endpoint) link(conn *quic.Conn, dialler bool, install func(now clock.Time, s *session) refusal) refusal {
	outcome := meshpb.Refusal_LATER
	if s, err := exportSession(conn, e.cluster, dialler); err == nil {
		e.update(func(now clock.Time) { outcome = install(now, s) })
	}
	return outcome
}
