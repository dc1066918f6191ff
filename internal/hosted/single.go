package hosted

import (
	"slices"
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

const (
	// turn is how long the first in the queue has to take a free lease, before it is taken for dead.
	turn = 1500 * time.Millisecond
	// deference is how long a node leaves a job to the one that is next in line for it.
	deference = 300 * time.Millisecond
)

// single keeps the default election in one record, which also holds the one lease.
//
// The first session in the queue writes itself in as the holder, and begins no term before that
// write has taken effect. It writes itself out once it is no longer first.
type single struct {
	m     *Machine
	table *tableRecord

	holder otherLease // whichever lease the record shows, this node's too

	offered   election.SessionID // the first in the queue while the lease is free, or 0
	offeredAt clock.Time

	rollCall
	presence
	foreign
}

func queueOf(table *election.Table) []election.Claim {
	if e := table.Elections[election.Default]; e != nil {
		return e.Shards[0].Queue
	}
	return nil
}

// firstOf returns the session that is first in the queue, or nil.
func firstOf(table *election.Table) *election.Session {
	if queue := queueOf(table); len(queue) > 0 {
		return table.Sessions[queue[0].Session]
	}
	return nil
}

func (s *single) holds() bool {
	return s.table.sound && s.table.key != 0 && s.table.trusted.Lease.GetKey() == s.table.key
}

func (s *single) adopted(newEpoch bool) {
	t, lease := s.table, s.table.trusted.Lease
	if newEpoch {
		s.holder, s.offered, s.foreign = otherLease{}, 0, foreign{}
	}
	s.holder.see(s.m.now, lease)
	if s.holds() {
		t.readDelay = 0
		t.credit(clock.Time(lease.Sent), time.Duration(lease.Length))
	} else if t.readDelay = watchDelay; !t.leaving {
		t.lease.until = 0
	}
	if first := firstOf(t.contents); first == nil || lease != nil || t.trusted.Quarantine > 0 {
		s.offered = 0
	} else if first.ID != s.offered {
		s.offered, s.offeredAt = first.ID, s.m.now
	}
	s.see(t, newEpoch)
}

func (s *single) mayJoin() bool  { return true }
func (s *single) mayBegin() bool { return s.holds() }
func (s *single) retired(uint64) {}

// mayLift needs nothing more than the wait, because a holder cannot renew without seeing the record.
func (s *single) mayLift() bool { return true }

// plans leaves the scheduler to the holder, which is the one session known to be alive.
func (s *single) plans() bool { return s.holds() || s.table.trusted.Lease == nil }

func (s *single) silent(id election.SessionID) bool {
	t := s.table
	switch session := t.contents.Sessions[id]; {
	case session == nil || session.Key == t.key:
		return false
	case session.Key == s.holder.lease.GetKey():
		return s.holder.silent(s.m, 0)
	}
	return s.unanswered(s.m, id, turn)
}

// nextInLine returns 0 for the session that would follow the holder, 1 for the one after, and so on,
// or -1 if this node is not in the queue.
func (s *single) nextInLine() int {
	t := s.table
	waiting := slices.DeleteFunc(slices.Clone(queueOf(t.contents)), func(c election.Claim) bool {
		return t.contents.Sessions[c.Session].Key == s.holder.lease.GetKey()
	})
	return slices.IndexFunc(waiting, func(c election.Claim) bool { return c.Session == t.participant.Session() })
}

func (s *single) step() {
	t, m := s.table, s.m
	t.step()
	switch lease := s.holder.lease; {
	case !t.sound || lease == nil:
	case !s.holds():
		slack := silenceSlack
		if s.nextInLine() < 0 && s.holder.alive && len(queueOf(t.contents)) > 1 {
			slack = distantSlack
		}
		s.holder.poll(m, t.record, slack)
	case lease.Confirms && !lease.Challenged && !t.leaving:
		t.confirm(t.record)
	}
	s.presence.step(s)
	t.participant.SetConnected(m.contact.connected() && s.led() && !s.overdue())
}

// led is false on the holder, which knows of its own term anyway, and would otherwise name its successor
// as soon as it had released.
func (s *single) led() bool {
	t := s.table
	if t.State == engine.Foreign {
		return t.Holder != "" && !s.m.due(s.foreignEndsAt())
	}
	first := firstOf(t.contents)
	return t.sound && t.current() && first != nil && first.Key == t.trusted.Lease.GetKey() && !s.holds()
}

// overdue reports whether the holder seems to be dead, though nobody has taken its place.
func (s *single) overdue() bool {
	return s.holder.lease != nil && (s.holder.quiet || s.m.due(s.holder.endsAt()))
}

func (s *single) amend(d *draft) {
	t := s.table
	if t.active() {
		s.endDead(d)
		s.rollCall.amend(s, d)
	}
	if t.key == 0 || t.leaving {
		return
	}
	lease, first := d.body.Lease, firstOf(d.table())
	isFirst := first != nil && first.Key == t.key
	switch {
	case lease == nil && isFirst && d.body.Quarantine == 0:
		freshenTokens(d)
	case lease.GetKey() != t.key:
		return
	case !isFirst && !t.participant.Acting() && (first != nil || !s.settling()):
		// No term can begin from here on: the participant has seen another claim ahead of its own.
		d.body.Lease, d.changed = nil, true
		return
	case lease.Challenged:
	case lease.Confirms && !d.changed || !s.m.due(t.lease.renewAt()):
		return
	}
	d.body.Lease, d.changed, d.renews = t.renewal(d.body.Serial), true, true
}

// freshenTokens replaces each claim by a new one, which is safe while nobody has the lease. A claim
// may have waited for days, and if the record is an old copy, later tokens have been used since.
func freshenTokens(d *draft) {
	plan := &pb.Plan{Election: election.Default}
	old := slices.Clone(queueOf(d.table()))
	for i, claim := range old {
		if i == 0 || !claim.Asked {
			plan.AppendShards, plan.AppendSessions = append(plan.AppendShards, 0), append(plan.AppendSessions, uint64(claim.Session))
		}
	}
	d.apply(&pb.Command{Kind: &pb.Command_Plan{Plan: plan}})
	for _, claim := range old {
		d.copy.Release(claim.Session, &pb.Operation{Election: election.Default, Token: claim.Token})
	}
}

// settling reports whether the holder should keep the lease although the queue is empty, because the
// scheduler may be about to fill it. Another program would take a free record in between.
func (s *single) settling() bool {
	t := s.table
	if e := t.contents.Elections[election.Default]; e != nil && e.Candidates[t.participant.Session()].GetPaused() {
		return false
	}
	return t.wanted() && t.participant.Profile().GetHealthy() && !t.contents.Drained[s.m.config.Name] && t.trusted.Quarantine == 0
}

// endDead ends a holder that has been waited out, and a successor that has let its turn pass.
func (s *single) endDead(d *draft) {
	t, lease := s.table, d.body.Lease
	delay := deference
	if s.nextInLine() == 0 {
		delay = 0
	}
	switch holder := d.table().SessionWithKey(lease.GetKey()); {
	case lease == nil:
		if late := d.table().Sessions[s.offered]; late != nil && late.Key != t.key && s.m.due(s.offeredAt.Add(turn)) {
			d.end(late, nil)
			s.callAll(d) // it may not have died alone
		}
	case lease.Key == t.key:
	case s.holder.wantsChallenge():
		d.body.Lease, d.changed = challenged(lease), true
	case s.holder.endsAt() == clock.Never || !s.m.due(s.holder.endsAt().Add(delay)):
	case holder == nil:
		d.body.Lease, d.changed = nil, true
	default:
		d.end(holder, fellSilent(holder))
	}
}

func (s *single) vouch(d *draft, id election.SessionID) bool {
	switch session := d.table().Sessions[id]; {
	case session.Key == s.table.key:
		return true
	case session.Key == s.holder.lease.GetKey():
		return s.holder.alive && !s.silent(id)
	}
	return s.rollCall.vouch(d, id)
}

// successorAlive reports whether the session that would lead after a move, if any, is known to be alive.
func (s *single) successorAlive(d *draft) bool {
	for i, claim := range queueOf(d.table()) {
		if i > 0 && !claim.Asked && claim.Session != s.table.participant.Session() {
			return s.vouch(d, claim.Session)
		}
	}
	return true
}
