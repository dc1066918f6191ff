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

	// MoveMemory is for how long each move for latency doubles the hold time of the next, so that a
	// network that keeps shifting is followed ever more slowly.
	MoveMemory   = 30 * time.Minute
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

// Nearer reports whether r is so much better placed than other that users would notice.
func (r *Result) Nearer(other *Result) bool {
	gain := other.Figure - r.Figure
	return gain >= minGain && float64(gain) >= minGainShare*float64(other.Figure)
}

// Advantage says why r, which ranks above the leader, would be worth a move if that lasted.
func (r *Result) Advantage(leader *Result) Reason {
	switch {
	case leader.Pinned:
		return Stay
	case r.Pinned:
		return ForPin
	case r.Priority > leader.Priority:
		return ForPriority
	case r.Priority == leader.Priority && !leader.Sticky && r.Nearer(leader):
		return ForLatency
	}
	return Stay
}

// Rival returns the best candidate that would be worth a move from the one at order[leader].
func Rival(order []Result, leader int) (*Result, Reason) {
	for i := range order[:leader] {
		if reason := order[i].Advantage(&order[leader]); reason != Stay {
			return &order[i], reason
		}
	}
	return nil, Stay
}

// Hold returns how long an advantage must last, after so many moves for latency within [MoveMemory].
func Hold(reason Reason, recentMoves int) time.Duration {
	switch reason {
	case ForPriority:
		return HoldTime
	case ForLatency:
		return HoldTime << min(recentMoves, maxDoublings)
	case Stay, ForPin:
	}
	return 0
}

// Rivals remembers since when each candidate has been worth a move. Its zero value is ready to use,
// and a new term needs a new one.
type Rivals struct {
	since map[uint64]clock.Time
}

// Observe must see every order, since an advantage has lasted only if each of them shows it. It
// returns what [Rival] does, and for how long that has been so. Waiting for the best rival, even
// when a lesser one has lasted, makes it one handover.
func (r *Rivals) Observe(now clock.Time, order []Result, leader int) (rival *Result, reason Reason, lasted time.Duration) {
	earlier := r.since
	r.since = nil
	if rival, reason = Rival(order, leader); reason == Stay {
		return nil, Stay, 0
	}
	r.since = map[uint64]clock.Time{}
	for i := range order[:leader] {
		if id := order[i].ID; order[i].Advantage(&order[leader]) != Stay {
			r.since[id] = now
			if since, ok := earlier[id]; ok {
				r.since[id] = since
			}
		}
	}
	return rival, reason, now.Sub(r.since[rival.ID])
}

// Since returns when a rival of the last order became one.
func (r *Rivals) Since(id uint64) clock.Time { return r.since[id] }
