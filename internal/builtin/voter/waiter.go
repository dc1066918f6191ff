package voter

import (
	"maps"
	"slices"
	"time"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/quorum"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
)

// Waiter waits out revoked sessions. A session's claims are over once a majority of one version has
// revoked it and their promises have run out, because every lease rests on one of those promises.
// Every member keeps a waiter, and waiters never conflict.
type Waiter struct {
	voter   *Voter
	tallies map[election.SessionID]*quorum.Tally // when each voter's promise will have run out
	dueAt   clock.Time
}

// NewWaiter returns the waiter of a voter's member.
func NewWaiter(voter *Voter) *Waiter {
	return &Waiter{voter: voter, tallies: map[election.SessionID]*quorum.Tally{}, dueAt: clock.Never}
}

// Hear takes in a voter's report, which may be this member's own.
func (w *Waiter) Hear(now clock.Time, silence *wire.Silence) {
	for _, revocation := range silence.GetRevoked() {
		id := election.SessionID(revocation.GetSession())
		p := w.voter.promises[id]
		if p == nil || w.voter.state.Table.Sessions[id].Expelled {
			continue
		}
		if w.tallies[id] == nil {
			w.tallies[id] = &quorum.Tally{}
		}
		w.tallies[id].Lower(silence.Electorate, runsOut(now, p, revocation))
		if at, ok := w.tallies[id].Earliest(); ok {
			w.dueAt = min(w.dueAt, at)
		}
	}
}

// runsOut returns when a voter's promise will surely have run out. Waiting for what is left would
// add the report's time in flight. A member that has heard the session's clock can do better: it
// knows how soon that clock must pass the expiry.
func runsOut(now clock.Time, p *promise, revocation *wire.Revocation) clock.Time {
	at := now.Add(time.Duration(revocation.Left))
	if p.address == "" {
		return at
	}
	expired := p.receivedAt.Add(election.Honoured(max(0, clock.Time(revocation.Expiry).Sub(p.sent))))
	return min(at, max(expired, now.Add(time.Duration(revocation.Assumed))))
}

// Tick returns the sessions that have just been waited out, and when more may have been.
func (w *Waiter) Tick(now clock.Time) (over []election.SessionID, wake clock.Time) {
	if now < w.dueAt {
		return nil, w.dueAt
	}
	w.dueAt = clock.Never
	for _, id := range slices.Sorted(maps.Keys(w.tallies)) {
		switch at, ok := w.tallies[id].Earliest(); {
		case w.voter.promises[id] == nil:
			delete(w.tallies, id)
		case ok && now >= at:
			delete(w.tallies, id)
			over = append(over, id)
		case ok:
			w.dueAt = min(w.dueAt, at)
		}
	}
	return over, w.dueAt
}
