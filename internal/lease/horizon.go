package lease

import (
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/tenure"
)

// maxHorizons bounds the table, and so a vote's size. The oldest beyond it lose their names.
const maxHorizons = 16

// claim is one member's bid for one Raft term. The term alone will not do, since a candidate that
// loses has been promised a lease too. A claim belongs to one run of one process, and so to one clock.
type claim struct{ Term, Holder uint64 }

// horizon is when a claim's lease has surely run out.
type horizon struct {
	claim
	until    clock.Time // on this member's clock
	expiry   clock.Time // the same on the holder's clock
	released bool
	// The holder's clock had passed round when this member's read heard.
	round, heard clock.Time
}

// toldHorizon is a horizon as a vote carries it.
type toldHorizon struct {
	claim
	Left   time.Duration
	Expiry clock.Time
}

// horizons holds every lease that may still run, as far as this member has granted it or been told.
// A lease's majority and a later election's share a member, so the winner learns of that lease.
type horizons struct {
	known []horizon
	// unnamed covers promises whose claims are forgotten. No release clears it.
	unnamed clock.Time
	// promised is the end of this member's own longest promise.
	promised clock.Time
}

// assume covers whatever was promised before a restart.
func (h *horizons) assume(until clock.Time) { h.unnamed, h.promised = until, until }

// grant promises a claim's holder length from now, in answer to round.
func (h *horizons) grant(now clock.Time, c claim, round clock.Time, length time.Duration) {
	entry := h.entry(now, c)
	entry.until = max(entry.until, now.Add(length))
	entry.expiry = max(entry.expiry, round.Add(tenure.Usable(length)))
	if round > entry.round {
		entry.round, entry.heard = round, now
	}
	h.promised = max(h.promised, entry.until)
}

// release clears one claim's horizon, for good.
func (h *horizons) release(now clock.Time, c claim) { h.entry(now, c).released = true }

func (h *horizons) released(c claim) bool {
	return slices.ContainsFunc(h.known, func(entry horizon) bool { return entry.claim == c && entry.released })
}

// tell lists what a vote for one claim must carry.
func (h *horizons) tell(now clock.Time, except claim) []toldHorizon {
	var told []toldHorizon
	if h.unnamed > now {
		told = append(told, toldHorizon{Left: h.unnamed.Sub(now)})
	}
	for _, entry := range h.known {
		if entry.claim != except && !entry.released && entry.until > now {
			told = append(told, toldHorizon{entry.claim, entry.until.Sub(now), entry.expiry})
		}
	}
	return told
}

// learn takes in a voter's horizon.
//
// Counting what is left from now adds the vote's time in flight to the wait. So where this member
// has heard from the holder itself, it also works out when the holder's clock must have passed the
// expiry. Both are sure, so the sooner will do.
func (h *horizons) learn(now clock.Time, told toldHorizon) {
	until := now.Add(told.Left)
	if told.claim == (claim{}) {
		h.unnamed = max(h.unnamed, until)
		return
	}
	entry := h.entry(now, told.claim)
	if span := told.Expiry.Sub(entry.round); entry.heard != 0 && span < maxSpan {
		until = min(until, entry.heard.Add(tenure.Honoured(max(span, 0))))
	}
	entry.until, entry.expiry = max(entry.until, until), max(entry.expiry, told.Expiry)
}

// clearAt returns when every lease but one claim's own has run out.
func (h *horizons) clearAt(except claim) clock.Time {
	at := h.unnamed
	for _, entry := range h.known {
		if entry.claim != except && !entry.released {
			at = max(at, entry.until)
		}
	}
	return at
}

func (h *horizons) entry(now clock.Time, c claim) *horizon {
	for i := range slices.Backward(h.known) {
		if h.known[i].claim == c {
			return &h.known[i]
		}
	}
	if len(h.known) == maxHorizons {
		if oldest := h.known[0]; !oldest.released && oldest.until > now {
			h.unnamed = max(h.unnamed, oldest.until)
		}
		h.known = slices.Delete(h.known, 0, 1)
	}
	h.known = append(h.known, horizon{claim: c})
	return &h.known[len(h.known)-1]
}
