package mesh

import (
	"context"
	"net/netip"
	"slices"
	"time"
)

// dialTurns is how many dials of each kind may be under way.
const dialTurns = 4

// turns bounds the dials under way, so that a large cluster's start does not swamp its processors
// with handshakes that all time out. Dials to dead peers could hold every turn, so some are kept
// for peers that have just answered a knock.
type turns struct{ any, answered chan struct{} }

func newTurns() turns { return turns{make(chan struct{}, dialTurns), make(chan struct{}, dialTurns)} }

// turn is the right to dial.
type turn struct {
	held chan struct{}
	// patience is how long to wait for a first packet. A peer that is known to be there is worth longer.
	patience time.Duration
}

func (t turn) end() { <-t.held }

// awaitTurn knocks at the targets until it has a turn. It gives up if they stay silent.
func (e *endpoint) awaitTurn(ctx context.Context, targets []netip.AddrPort) (_ turn, ok bool) {
	select {
	case e.turns.any <- struct{}{}:
		return turn{e.turns.any, dialSilence}, true
	default:
	}
	s := e.socket
	for _, target := range targets {
		s.gate.know(target, addressAwaited)
	}
	for began, knocks := time.Now(), 0; !slices.ContainsFunc(targets, s.gate.heard); knocks++ {
		if time.Since(began) > dialSilence {
			return turn{}, false
		}
		for _, target := range targets {
			s.knock(target)
		}
		select {
		case e.turns.any <- struct{}{}:
			return turn{e.turns.any, dialSilence}, true
		case <-time.After(pauseAfter(knocks+2, nil)):
		case <-ctx.Done():
			return turn{}, false
		}
	}
	select {
	case e.turns.any <- struct{}{}:
		return turn{e.turns.any, connSilence}, true
	case e.turns.answered <- struct{}{}:
		return turn{e.turns.answered, connSilence}, true
	case <-ctx.Done():
		return turn{}, false
	}
}
