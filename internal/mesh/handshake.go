package mesh

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/meshpb"
)

const (
	// The pause between failed dials. A member that comes back dials at once, without waiting for it.
	dialPause          = 50 * time.Millisecond
	dialPauseDoublings = 4
	// A member that turns dials away has a crowd at its door, which must come back more slowly.
	busyPauseDoublings = 6
	// handshakeTime bounds a look-up, or a dial and the hellos together.
	handshakeTime = 20 * time.Second
)

// pauseAfter varies, so that a crowd that was turned away together does not come back together.
func pauseAfter(failures int, last error) time.Duration {
	longest := dialPause << min(failures, dialPauseDoublings)
	if errors.Is(last, errBusy) {
		longest = dialPause << min(failures+1, busyPauseDoublings)
	}
	return longest - rand.N(longest/2)
}

// dialIfNeeded starts a handshake with a peer that has no keys, has old ones, or has gone silent.
// Silence may be a cut, which the old keys will outlast, or a restart, perhaps at a new address.
func (e *endpoint) dialIfNeeded(now clock.Time, p *peer) {
	switch {
	case e.socket == nil || p.dialling || !e.needsHandshake(now, p):
	case now < p.dialAt:
		e.tendAt = min(e.tendAt, p.dialAt)
	default:
		p.dialling = true
		e.workers.Go(func() { e.dialPeer(p) })
	}
}

func (e *endpoint) needsHandshake(now clock.Time, p *peer) bool {
	return e.down(now, p) || p.current != nil && p.current.worn(now)
}

func (e *endpoint) dialPeer(p *peer) {
	ctx, cancel := context.WithCancel(e.ctx)
	defer cancel()
	var listed, addr string
	e.update(func(clock.Time) { listed, addr, p.abandonDial = p.addr, p.nextAddr(), cancel })
	err := e.reach(ctx, p, addr)
	e.update(func(now clock.Time) {
		p.dialling = false
		if err != nil && listed == p.addr && ctx.Err() == nil {
			p.dialAt = now.Add(pauseAfter(p.failures, err))
			p.failures++
			if e.down(now, p) && !errors.Is(err, errLater) {
				e.setTrouble(p, err)
			}
		}
		if err != nil {
			e.tendAt = min(e.tendAt, p.dialAt)
		}
	})
}

// reach looks addr up, waits for a turn, and shakes hands with p if that is still needed.
func (e *endpoint) reach(ctx context.Context, p *peer, addr string) error {
	targets, err := e.socket.resolve(ctx, addr)
	if err != nil {
		return err
	}
	e.update(func(clock.Time) {
		if addr == p.addr {
			e.setResolved(p, targets)
		}
	})
	done, err := e.role.approach(ctx, addr, targets)
	if err != nil {
		return err
	}
	defer done()
	turn, ok := e.awaitTurn(ctx, targets)
	if ok {
		defer turn.end()
	}
	var needed bool
	e.update(func(now clock.Time) {
		switch {
		case !e.needsHandshake(now, p): // it has dialled us meanwhile
		case !ok && Refused(p.trouble): // one with another secret answers no knock
			err = errLater
		case !ok:
			err = silentError(addr)
		default:
			needed = true
		}
	})
	if !needed {
		return err
	}
	return e.shakeHands(ctx, addr, targets, turn.patience, p.name, func(clock.Time, string) *peer { return e.peers[p.name] })
}

// shakeHands makes a link to the member at one of the targets, which addr stands for. Once that
// member has been met, find is called under the lock to give its peer, or nil.
func (e *endpoint) shakeHands(ctx context.Context, addr string, targets []netip.AddrPort, patience time.Duration,
	wants string, find func(now clock.Time, name string) *peer,
) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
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
