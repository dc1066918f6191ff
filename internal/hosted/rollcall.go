package hosted

import (
	"maps"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
)

const (
	// A candidate that is called has answerTime to strike itself off the list, and then counts as
	// alive for vouchTime.
	answerTime = 3 * time.Second
	vouchTime  = 5 * time.Second
	// joinPause lets candidates that start together share one roll call.
	joinPause = 700 * time.Millisecond
	// A holder that writes to renew anyway also calls everyone this often.
	callEvery = time.Minute
)

// rollCall finds the dead among the default election's candidates, which have no lease and write
// nothing while they wait. They are called when a candidate joins, since it often replaces a dead one,
// when a decision rests on one of them, and when one seems to be absent. A live one that is taken for
// dead just joins again.
type rollCall struct {
	calledAt map[election.SessionID]clock.Time // when this node first saw the call
	heardAt  map[election.SessionID]clock.Time
	askedAt  map[uint64]clock.Time // by token: claims whose owners have been asked to release them

	joined     election.SessionID // this node's session, once it has been seen in the table
	lastCallAt clock.Time
	callAt     clock.Time // when to call everyone, or Never
}

func (r *rollCall) see(t *tableRecord, newEpoch bool) {
	now, table := t.m.now, t.contents
	if newEpoch {
		r.calledAt, r.heardAt = map[election.SessionID]clock.Time{}, map[election.SessionID]clock.Time{}
	}
	for id := range r.calledAt {
		if !slices.Contains(t.trusted.Called, uint64(id)) {
			delete(r.calledAt, id)
			r.heardAt[id] = now
		}
	}
	maps.DeleteFunc(r.heardAt, func(id election.SessionID, _ clock.Time) bool { return table.Sessions[id] == nil })
	for _, id := range t.trusted.Called {
		if _, known := r.calledAt[election.SessionID(id)]; !known {
			r.calledAt[election.SessionID(id)] = now
		}
	}
	asked := map[uint64]clock.Time{}
	for _, claim := range queueOf(table) {
		if at, known := r.askedAt[claim.Token]; known {
			asked[claim.Token] = at
		} else if claim.Asked {
			asked[claim.Token] = now
		}
	}
	r.askedAt = asked
	if len(t.trusted.Called) > 0 || len(table.Sessions) < 2 || newEpoch {
		r.lastCallAt = now
	}
	switch own := t.session(); {
	case own == nil || slices.Max(table.SessionIDs()) != own.ID || own.ID == r.joined && len(t.trusted.Called) > 0 && t.trusted.Writer == t.m.process:
		r.callAt = clock.Never
	case own.ID != r.joined:
		r.joined, r.callAt = own.ID, now.Add(joinPause)
	}
}

func (r *rollCall) unanswered(m *Machine, id election.SessionID, wait time.Duration) bool {
	at, called := r.calledAt[id]
	return called && m.due(at.Add(wait))
}

// vouch reports whether a candidate has answered lately, and calls it if not.
func (r *rollCall) vouch(d *draft, id election.SessionID) bool {
	if at, heard := r.heardAt[id]; heard && d.t.m.now.Sub(at) < vouchTime {
		return true
	}
	r.call(d, id)
	return false
}

func (r *rollCall) call(d *draft, id election.SessionID) {
	key := d.table().Sessions[id].Key
	if key != d.t.key && key != d.body.Lease.GetKey() && !slices.Contains(d.body.Called, uint64(id)) {
		d.body.Called, d.changed = append(d.body.Called, uint64(id)), true
	}
}

func (r *rollCall) callAll(d *draft) {
	for _, id := range d.table().SessionIDs() {
		r.call(d, id)
	}
}

func (r *rollCall) amend(s *single, d *draft) {
	t, m := s.table, s.m
	wait := answerTime
	if !s.holds() {
		wait += deference
	}
	for _, id := range t.trusted.Called {
		switch session := d.table().Sessions[election.SessionID(id)]; {
		case session == nil || session.Key == t.key || session.Key == d.body.Lease.GetKey():
			d.body.Called, d.changed = slices.DeleteFunc(d.body.Called, func(other uint64) bool { return other == id }), true
		case r.unanswered(m, session.ID, wait):
			d.end(session, nil)
		}
	}
	for _, claim := range queueOf(d.table()) {
		if at, asked := r.askedAt[claim.Token]; asked && s.holds() && m.due(at.Add(turn)) {
			r.vouch(d, claim.Session)
		}
	}
	if s.holds() && !m.config.Confirms && m.due(r.lastCallAt.Add(callEvery)) {
		r.callAll(d)
	}
	for _, id := range s.absent {
		if at, heard := r.heardAt[id]; d.table().Sessions[id] != nil && (!heard || m.now.Sub(at) > callEvery) {
			r.call(d, id)
		}
	}
	if r.callAt != clock.Never && m.due(r.callAt) {
		before := len(d.body.Called)
		if r.callAll(d); len(d.body.Called) == before {
			r.callAt = clock.Never
		}
	}
}
