package schedule

import (
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/vote"
)

// reorderHold is how long a successor must be badly placed before it is replaced. It spans several
// probes of a target, so that no one figure decides.
const reorderHold = time.Minute

// single is the state of an election that is placed by rank, and not spread.
type single struct {
	token  uint64 // of the claim that is first in the queue
	rivals place.Rivals

	succession []place.Result // the order without its owner; nil until it is needed
	without    election.SessionID
	// Successors are put in order at once after the holder or the candidates have changed. If only
	// round trips have, the disorder must last.
	reorder    bool
	disordered bool
	disorderAt clock.Time
}

// holderChanged notes a new claim at the head of the queue, whose session may bring another rule.
func (p *pass) holderChanged(e *state) bool {
	var token uint64
	if queue := e.table.Shards[0].Queue; len(queue) > 0 {
		token = queue[0].Token
	}
	if token == e.token {
		return false
	}
	e.token, e.rivals, e.reorder = token, place.Rivals{}, true
	holder := p.Table.Holder(&e.table.Shards[0])
	return holder != nil && holder.Profile.GetRule() != uint32(e.rule)
}

// order ranks some of an election's candidates.
func (p *pass) order(e *state, sessions []*election.Session, without election.SessionID) []place.Result {
	p.work += rankCost * (1 + len(sessions))
	if len(sessions) == 1 { // the usual case for a lock, which needs no vote
		return []place.Result{{Entrant: p.entrant(e.table, sessions[0])}}
	}
	m := p.matrix(e.table, e.rule, p.seed, sessions, without)
	p.work += cellCost * len(sessions) * max(len(m.Voters), len(p.Members))
	return m.Rank()
}

// equal reports whether other, which ranks below best, is as well placed.
func equal(rule vote.Rule, best, other *place.Result) bool {
	byLatency := rule != vote.Random && rule != vote.LowestID
	return byLatency && best.CompareClass(&other.Entrant) == 0 && best.Indirect == other.Indirect && !best.Nearer(other)
}

// choose returns the least busy of those that are as well placed as the best, of the ones allowed.
func (p *pass) choose(e *state, order []place.Result, allowed func(*place.Result) bool, busy func(*share) int) (best, chosen *place.Result) {
	p.work += cellCost * len(order)
	for i := range order {
		switch r := &order[i]; {
		case !allowed(r):
		case best == nil:
			best, chosen = r, r
		case equal(e.rule, best, r) && busy(e.candidate(r).share) < busy(e.candidate(chosen).share):
			chosen = r
		}
	}
	return best, chosen
}

func (e *state) candidate(r *place.Result) *candidate { return e.candidates[election.SessionID(r.ID)] }

func held(s *share) int { return s.held }

func (p *pass) assignSingle(e *state) {
	s := &e.slots[0]
	e.write(0) // the successors may be due for another look
	if p.obeyPin(e, 0) || s.target != 0 {
		return
	}
	owner := e.candidates[s.owner]
	if owner == nil {
		_, first := p.choose(e, e.order, func(*place.Result) bool { return true }, held)
		p.aim(e, 0, e.candidate(first), pb.Cause_NONE)
		return
	}
	if owner.unfit != "" || e.table.Shards[0].Queue[0].Session != s.owner {
		e.rivals = place.Rivals{}
		return
	}
	rival, reason, lasted := e.rivals.Observe(p.Now, e.order, slices.Index(e.fit, owner))
	if reason == place.Stay {
		return
	}
	if left := place.Hold(reason, p.recentMoves(e.table)) - lasted; left > 0 {
		// The hold shortens as earlier moves are forgotten, so a long one is worked out again.
		p.timers.wakeBy(e.set, p.Now.Add(min(left, place.HoldTime)))
		return
	}
	_, target := p.choose(e, e.order, func(r *place.Result) bool {
		return r == rival || r.CompareClass(&rival.Entrant) == 0 && r.Advantage(owner.Result) == reason && lastedAsLong(e, r, rival)
	}, held)
	cause := pb.Cause_LATENCY
	if reason == place.ForPriority {
		cause = pb.Cause_PRIORITY
	}
	p.aim(e, 0, e.candidate(target), cause)
}

// lastedAsLong reports whether a lesser rival may take the move that the best one has earned.
func lastedAsLong(e *state, other, rival *place.Result) bool {
	return e.rivals.Since(other.ID) <= e.rivals.Since(rival.ID).Add(place.HoldTime/2)
}

// rankedSuccessors returns who should follow the owner. It keeps those that are there while they will do.
func (p *pass) rankedSuccessors(e *state, owner election.SessionID, present []election.SessionID) []election.SessionID {
	p.rankSuccession(e, owner)
	urgent := e.reorder || e.disordered && p.Now.Sub(e.disorderAt) >= reorderHold
	busy := func(s *share) int { return s.after(owner) }
	var want []election.SessionID
	disordered := false
	for len(want) < depth-1 {
		best, chosen := p.choose(e, e.succession, func(r *place.Result) bool { return !slices.Contains(want, election.SessionID(r.ID)) }, busy)
		if best == nil {
			break
		}
		present = slices.DeleteFunc(present, func(id election.SessionID) bool { return slices.Contains(want, id) })
		if len(present) > 0 {
			there := &e.succession[slices.IndexFunc(e.succession, func(r place.Result) bool { return r.ID == uint64(present[0]) })]
			placed := there == best || equal(e.rule, best, there)
			crowded := len(want) == 0 && busy(e.candidate(there).share) > busy(e.candidate(chosen).share)
			if best.CompareClass(&there.Entrant) == 0 && (!urgent || placed && !crowded) {
				chosen, disordered = there, disordered || !placed
			}
		}
		want = append(want, election.SessionID(chosen.ID))
	}
	if disordered && !e.disordered {
		e.disorderAt = p.Now
	}
	if e.reorder, e.disordered = false, disordered; disordered {
		p.timers.wakeBy(e.set, e.disorderAt.Add(reorderHold))
	}
	return want
}

func (p *pass) rankSuccession(e *state, owner election.SessionID) {
	if e.succession == nil || e.without != owner {
		var others []*election.Session
		for _, s := range p.candidates(e.table) {
			if s.ID != owner && e.candidates[s.ID].unfit == "" {
				others = append(others, s)
			}
		}
		e.succession, e.without = p.order(e, others, owner), owner
	}
}
