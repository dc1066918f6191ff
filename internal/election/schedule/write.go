package schedule

import (
	"slices"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/election/place"
)

const (
	// depth is how many claims a queue should have: the holder and two successors.
	depth = 3
	// longestQueue stops a queue from growing behind claims that their owners are slow to release.
	longestQueue = 12
	// An append or an ask takes at most 16 bytes, so this many leave room in 16 KiB for the name.
	maxChanges = 950
)

// write plans the changes to a set's queues. It reports whether it has finished.
func (p *pass) write(set *set) bool {
	for more := p.allowance(); len(set.toWrite) > 0; set.toWrite = set.toWrite[1:] {
		e := set.toWrite[0]
		for len(e.toWrite.shards) > 0 {
			if !more() {
				return false
			}
			p.writeShard(e, e.toWrite.take())
		}
		e.writing = false
	}
	return true
}

func (p *pass) writeShard(e *state, shard int) {
	p.work += shardCost
	s, queue := &e.slots[shard], e.table.Shards[shard].Queue
	line := e.line(queue)
	var want []election.SessionID
	// The holder stays ahead of a target. So does one that is taking over from a failure, which must
	// not be held up. One that only waits behind a live holder can simply be replaced.
	if s.target != 0 && line[0] != 0 && (queue[0].Session == line[0] || !p.live(e.candidates[queue[0].Session].session)) {
		want = append(want, line[0])
	}
	if s.owner != 0 && !e.waiting() {
		want = append(append(want, s.owner), p.successors(e, shard, line)...)
	} else if s.owner != 0 {
		return
	}
	p.arrange(e, shard, want)
	if len(queue) > 0 {
		p.askHolder(e, shard, len(want) == 0)
	}
}

// successors chooses who should follow a shard's owner, and counts the shard to them.
func (p *pass) successors(e *state, shard int, line [depth]election.SessionID) (want []election.SessionID) {
	s := &e.slots[shard]
	if s.target != 0 && line[0] != 0 {
		// They would only stand between the holder and its target, or be chosen again after the move.
		return nil
	}
	present := slices.DeleteFunc(line[1:], func(id election.SessionID) bool { return id == 0 })
	silent := func(id election.SessionID) bool { return e.candidates[id].unfit == Silent }
	lesser := func(id election.SessionID) bool {
		c := e.candidates[id]
		return c.unfit != "" || c.CompareClass(&e.fit[0].Entrant) != 0
	}
	if e.set.spread && !s.respread && len(present) == depth-1 && !slices.ContainsFunc(present, lesser) {
		return present
	}
	p.recount(e, s, s.owner, [depth - 1]election.SessionID{})
	switch {
	case silent(s.owner) || slices.ContainsFunc(present, silent):
		want = p.keepSuccessors(e, s.owner, e.table.Shards[shard].Queue)
	case e.set.spread:
		want = p.spreadSuccessors(e, s, present)
	default:
		want = p.rankedSuccessors(e, s.owner, present)
	}
	var counted [depth - 1]election.SessionID
	copy(counted[:], want)
	p.recount(e, s, s.owner, counted)
	return want
}

// keepSuccessors changes nothing for a silence, which is likely to pass. But if the queue has room,
// or nobody in it answers, it adds a session that does.
func (p *pass) keepSuccessors(e *state, owner election.SessionID, queue []election.Claim) (want []election.SessionID) {
	answers := false
	for _, claim := range queue {
		if e.staying(claim) && claim.Session != owner && !slices.Contains(want, claim.Session) {
			want = append(want, claim.Session)
		}
		answers = answers || e.staying(claim) && e.candidates[claim.Session].unfit == ""
	}
	if len(want) >= depth-1 && answers {
		return want
	}
	if !e.set.spread {
		free := func(r *place.Result) bool {
			return r.ID != uint64(owner) && !slices.Contains(want, election.SessionID(r.ID))
		}
		if _, next := p.choose(e, e.order, free, func(s *share) int { return s.held + s.queued }); next != nil {
			want = append(want, election.SessionID(next.ID))
		}
	} else if next := p.nextSuccessor(e, owner, want); next != nil {
		want = append(want, next.session.ID)
	}
	return want
}

// spreadSuccessors chooses so that, if the owner died, its shards would land evenly.
func (p *pass) spreadSuccessors(e *state, s *slot, present []election.SessionID) (want []election.SessionID) {
	for len(want) < depth-1 {
		free := func(c *candidate) bool { return c.session.ID != s.owner && !slices.Contains(want, c.session.ID) }
		best := slices.IndexFunc(e.fit, free)
		if best < 0 {
			break
		}
		present = slices.DeleteFunc(present, func(id election.SessionID) bool { return slices.Contains(want, id) })
		var chosen *candidate
		if len(present) > 0 && e.candidates[present[0]].CompareClass(&e.fit[best].Entrant) == 0 {
			chosen = e.candidates[present[0]]
		}
		if chosen == nil || s.respread && len(want) == 0 {
			next := p.nextSuccessor(e, s.owner, want)
			if chosen == nil || next.share.after(s.owner) < chosen.share.after(s.owner) {
				chosen = next
			}
		}
		want = append(want, chosen.session.ID)
	}
	s.respread = false
	return want
}

// after returns how many shards a session would hold once the given owner had died.
func (s *share) after(owner election.SessionID) int { return s.held + s.inherits[owner] }

// nextSuccessor returns the least busy of the highest class that is not yet in line, or nil.
func (p *pass) nextSuccessor(e *state, owner election.SessionID, ahead []election.SessionID) (best *candidate) {
	p.work += len(e.fit)
	var least int
	for _, c := range e.fit {
		share, busy := c.share, 0
		if len(ahead) == 0 {
			busy = share.held
		}
		beaten := func() bool {
			return best != nil && (busy > least || busy == least && share.queued >= best.share.queued)
		}
		if beaten() || c.session.ID == owner || slices.Contains(ahead, c.session.ID) {
			continue
		}
		if best != nil && c.CompareClass(&best.Entrant) != 0 {
			break
		}
		if len(ahead) == 0 {
			busy = share.after(owner)
		}
		if !beaten() {
			best, least = c, busy
		}
	}
	return best
}

// arrange makes the claims that stay in a queue read as want, by asking those in the way to go and
// appending what is missing.
func (p *pass) arrange(e *state, shard int, want []election.SessionID) {
	queue, moving := e.table.Shards[shard].Queue, e.slots[shard].target != 0
	for i, claim := range queue {
		switch {
		case i > 0 && e.candidates[claim.Session].unfit == Drained && claim.AskedFor != pb.Cause_DRAIN:
			p.ask(e, shard, claim, pb.Cause_DRAIN) // with the cause, in case it has just begun
		case !e.staying(claim):
		case len(want) > 0 && want[0] == claim.Session:
			want = want[1:]
		case len(want) > 0 || !moving:
			p.ask(e, shard, claim, pb.Cause_NONE)
		}
	}
	if len(queue) >= longestQueue && e.line(queue)[0] != 0 && !moving {
		return
	}
	for _, id := range want {
		plan := p.plan(e)
		plan.AppendShards, plan.AppendSessions = append(plan.AppendShards, uint32(shard)), append(plan.AppendSessions, uint64(id))
	}
}

// askHolder ends a term only once its successor is next in the queue, so that the handover is one hop.
func (p *pass) askHolder(e *state, shard int, noSuccessor bool) {
	s, queue := &e.slots[shard], e.table.Shards[shard].Queue
	head, holder := queue[0], e.candidates[queue[0].Session]
	ready := len(queue) > 1 && queue[1].Session == s.owner && e.staying(queue[1])
	cause := pb.Cause_NONE
	switch {
	case holder.unfit == Drained && (ready || noSuccessor):
		cause = pb.Cause_DRAIN
	case holder.unfit != "" || !ready:
	case s.target != 0 && head.AskedFor == pb.Cause_NONE:
		cause = s.cause
	case head.AskedFor != pb.Cause_NONE && e.table.Pin(shard) == e.candidates[s.owner].session.Name:
		cause = pb.Cause_TRANSFER // so that the history shows what chose the next holder
	}
	if cause != pb.Cause_NONE && cause != head.AskedFor {
		p.ask(e, shard, head, cause)
	}
}

func (p *pass) ask(e *state, shard int, claim election.Claim, cause pb.Cause) {
	plan := p.plan(e)
	plan.Asks = append(plan.Asks, &pb.Ask{Shard: uint32(shard), Token: claim.Token, Cause: cause})
}

// plan returns a plan for the election that has room for one more change.
func (p *pass) plan(e *state) *pb.Plan {
	if len(p.commands) > 0 {
		if last := p.commands[len(p.commands)-1].GetPlan(); last != nil && last.Election == e.name && len(last.AppendShards)+len(last.Asks) < maxChanges {
			return last
		}
	}
	plan := &pb.Plan{Election: e.name}
	p.commands = append(p.commands, &pb.Command{Kind: &pb.Command_Plan{Plan: plan}})
	return plan
}
