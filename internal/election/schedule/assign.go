package schedule

import (
	"cmp"
	"slices"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/election/place"
)

// assign gives targets to a set's shards. It reports whether it has finished.
func (p *pass) assign(set *set) bool {
	if set.assigned {
		return true
	}
	if set.arrivals.open = set.arrivals.open && p.Now < set.arrivals.end(); set.arrivals.open {
		p.timers.wakeBy(set, set.arrivals.end())
	}
	more := p.allowance()
	for _, e := range set.elections {
		p.endPins(e)
		if p.awaitsFirstLeader(e) || len(e.fit) == 0 {
			continue
		}
		if !set.spread {
			p.assignSingle(e)
		} else if !p.assignShards(e, more) {
			return false
		}
	}
	if set.spread && !set.arrivals.open && !p.balance(set) {
		return false
	}
	set.assigned = true
	p.respread(set)
	return true
}

// aim starts a shard on its way to a new owner. The cause is NONE if it has no holder.
func (p *pass) aim(e *state, shard int, target *candidate, cause pb.Cause) {
	s := &e.slots[shard]
	s.target, s.cause = target.session.ID, cause
	switch e.line(e.table.Shards[shard].Queue)[0] {
	case 0:
		s.cause = pb.Cause_NONE
	case s.target:
		s.target = 0 // an earlier move is called off
	}
	p.recount(e, s, target.session.ID, [depth - 1]election.SessionID{})
	e.write(shard)
}

// obeyPin reports whether a pin decides a shard's owner.
func (p *pass) obeyPin(e *state, shard int) bool {
	node, s := e.table.Pin(shard), &e.slots[shard]
	if s.target != 0 && s.cause == pb.Cause_TRANSFER && e.candidates[s.target].Name != node {
		s.target = 0 // the pin was lifted before the holder was asked
		p.readShard(e, shard)
	}
	if node == "" {
		return false
	}
	if owner := e.candidates[s.owner]; owner != nil && owner.session.Name == node {
		return true
	}
	target := e.named[node]
	if target != nil {
		p.aim(e, shard, target, pb.Cause_TRANSFER)
	}
	return target != nil
}

// pool returns the fit candidates of the highest class, over which shards are spread.
func (e *state) pool() []*candidate {
	fit := e.fit
	if end := slices.IndexFunc(fit, func(c *candidate) bool { return c.CompareClass(&fit[0].Entrant) != 0 }); end >= 0 {
		return fit[:end]
	}
	return fit
}

// idlest returns the first of the candidates that hold the fewest.
func (p *pass) idlest(candidates []*candidate) *candidate {
	p.work += len(candidates)
	best := candidates[0]
	for _, c := range candidates[1:] {
		if c.share.held < best.share.held {
			best = c
		}
	}
	return best
}

// assignShards places the shards that are pinned, have no owner, or belong with a higher priority.
func (p *pass) assignShards(e *state, more func() bool) bool {
	pool := e.pool()
	ready := slices.MinFunc(pool, func(a, b *candidate) int { return cmp.Compare(a.since, b.since) }).since
	outranked := len(pool) < len(e.fit)
	for shard := range e.slots {
		s := &e.slots[shard]
		if (len(e.table.Pins) > 0 || s.target != 0) && p.obeyPin(e, shard) || s.owner != 0 && !outranked {
			continue
		}
		if !more() {
			return false
		}
		if owner := e.candidates[s.owner]; owner == nil {
			p.aim(e, shard, p.idlest(pool), pb.Cause_NONE)
		} else if owner.unfit == "" && owner.Priority < pool[0].Priority {
			if due := max(ready, s.since).Add(place.HoldTime); p.Now < due {
				p.timers.wakeBy(e.set, due)
			} else {
				p.aim(e, shard, p.idlest(pool), pb.Cause_PRIORITY)
			}
		}
	}
	return true
}

// donor is a session's shards in one election, which could move to others of that election's pool.
type donor struct {
	*candidate
	election *state
	pool     []*candidate
	shards   []int
}

// balance evens out a set. Taking always from the busiest and giving to the idlest makes the fewest moves.
func (p *pass) balance(set *set) bool {
	donors := p.donors(set)
	for more := p.allowance(); len(donors) > 0; {
		if !more() {
			return false
		}
		p.work += len(donors)
		busiest := 0
		for i, d := range donors {
			if d.share.held > donors[busiest].share.held {
				busiest = i
			}
		}
		d := donors[busiest]
		if to := p.idlest(d.pool); len(d.shards) > 0 && d.share.held > to.share.held+1 {
			p.aim(d.election, d.shards[len(d.shards)-1], to, pb.Cause_BALANCE)
			d.shards = d.shards[:len(d.shards)-1]
			continue
		}
		// Dropping all that are done at once keeps the last round from costing the square of their number.
		least := p.idlest(d.pool).share.held
		donors = slices.DeleteFunc(donors, func(other *donor) bool {
			return other == d || other.election == d.election && other.share.held <= least+1
		})
	}
	return true
}

func (p *pass) donors(set *set) (donors []*donor) {
	for _, e := range set.elections {
		if len(e.fit) == 0 || e.waiting() {
			continue
		}
		pool := e.pool()
		least, byOwner := p.idlest(pool).share.held, map[election.SessionID]*donor{}
		for _, c := range pool {
			if c.share.held > least+1 {
				byOwner[c.session.ID] = &donor{candidate: c, election: e, pool: pool}
			}
		}
		if len(byOwner) > 0 {
			donors = append(donors, e.listMovable(byOwner)...)
		}
	}
	return donors
}

// listMovable fills in the donors' shards, and returns those that have any. Shards whose terms have
// yet to begin come last, and so go first: moving them stops no work.
func (e *state) listMovable(byOwner map[election.SessionID]*donor) (donors []*donor) {
	for _, begun := range []bool{true, false} {
		for shard := range e.slots {
			owner, queue := e.slots[shard].owner, e.table.Shards[shard].Queue
			d := byOwner[owner]
			if d == nil || begun != (len(queue) > 0 && queue[0].Session == owner) || e.table.Pin(shard) == d.Name {
				continue
			}
			if d.shards = append(d.shards, shard); len(d.shards) == 1 {
				donors = append(donors, d)
			}
		}
	}
	return donors
}

// respread has every first successor checked, once the owners have stopped changing.
func (p *pass) respread(set *set) {
	if !set.reshuffles.open {
		return
	}
	if end := set.reshuffles.end(); p.Now < end {
		p.timers.wakeBy(set, end)
		return
	}
	set.reshuffles.open = false
	for _, e := range set.elections {
		for shard := range e.slots {
			e.slots[shard].respread = true
			e.write(shard)
		}
	}
}
