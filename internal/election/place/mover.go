package place

import (
	"time"

	"github.com/caucus/caucus/internal/clock"
)

const (
	// HoldTime is how long a better placement must last before a move. Congestion and a flapping
	// host pass sooner than this.
	HoldTime = 10 * time.Second

	// A move restarts the leader's work, so it must save a share that users would notice, and more
	// than the noise between hosts on one switch.
	minGainShare = 0.10
	minGain      = 2 * time.Millisecond

	// Each move for latency within this memory doubles the hold time of the next, so that a network
	// that keeps shifting is followed ever more slowly.
	moveMemory   = 30 * time.Minute
	maxDoublings = 7
)

// Reason says why the lead should move.
type Reason uint8

// The reasons.
const (
	Stay Reason = iota
	ForPin
	ForPriority
	ForLatency
)

// Move is a decision to hand over.
type Move struct {
	To     string
	Reason Reason
}

// Mover decides when a leader should make way. Its zero value is ready to use.
type Mover struct {
	leader      string
	betterSince map[string]clock.Time
	moves       []clock.Time
}

// Moved records a move for latency, whichever member made it.
func (m *Mover) Moved(now clock.Time) {
	m.moves = append(m.moves, now)
	m.moves = m.moves[max(0, len(m.moves)-maxDoublings):]
}

// Reset forgets what has held so far. Call it when a term begins.
func (m *Mover) Reset() { m.betterSince = nil }

// Consider compares the leader with the candidates, which are in order, best first. Call it often:
// a candidate's advantage counts as lasting only if every call sees it.
func (m *Mover) Consider(now clock.Time, leader string, order []Candidate) Move {
	at := Index(order, leader)
	if at < 0 || leader != m.leader {
		m.leader, m.betterSince = leader, nil
	}
	if at < 0 {
		return Move{}
	}
	var best Move
	since := map[string]clock.Time{}
	for _, rival := range order[:at] {
		reason := Advantage(rival, order[at])
		if reason == Stay {
			continue
		}
		since[rival.Name] = now
		if earlier, ok := m.betterSince[rival.Name]; ok {
			since[rival.Name] = earlier
		}
		if best.Reason == Stay {
			best = Move{To: rival.Name, Reason: reason}
		}
	}
	m.betterSince = since
	// Waiting for the best rival, even when a lesser one has held, makes it one handover.
	if best.Reason == Stay || now.Sub(since[best.To]) < m.hold(now, best.Reason) {
		return Move{}
	}
	return best
}

// Advantage says why rival, which ranks above leader, would be worth a move if that lasted.
func Advantage(rival, leader Candidate) Reason {
	gain := leader.Figure - rival.Figure
	switch {
	case rival.Pinned:
		return ForPin
	case rival.Priority > leader.Priority:
		return ForPriority
	case !leader.Sticky && gain >= minGain && float64(gain) >= minGainShare*float64(leader.Figure):
		return ForLatency
	}
	return Stay
}

func (m *Mover) hold(now clock.Time, reason Reason) time.Duration {
	if reason == ForPin {
		return 0
	}
	hold := HoldTime
	for _, moved := range m.moves {
		if reason == ForLatency && now.Sub(moved) < moveMemory {
			hold *= 2
		}
	}
	return hold
}
