package schedule

import (
	"maps"
	"slices"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// admit puts a touched election in its set's hands, or forgets one that has been deleted.
func (p *pass) admit(e *state) {
	p.work += shardCost
	e.touched = false
	table := p.Table.Elections[e.name]
	if e.set != nil && (table == nil || table.Group != e.set.group || len(table.Shards) != len(e.slots)) {
		p.leave(e)
	}
	e.replaced = e.replaced || e.table != table
	if e.table = table; table == nil {
		delete(p.elections, e.name)
		return
	}
	if e.set == nil {
		p.join(e)
	}
	e.read()
	p.enqueue(e.set)
}

func (e *state) read() {
	if !e.reading {
		e.reading, e.set.toRead = true, append(e.set.toRead, e)
	}
}

func (p *pass) join(e *state) {
	shards, group := len(e.table.Shards), e.table.Group
	if e.set = p.groups[group]; e.set == nil {
		e.set = &set{group: group, spread: group != "" || shards > 1, load: p.total}
		if e.set.spread {
			e.set.load = load{}
		}
		if group != "" {
			p.groups[group] = e.set
		}
	}
	e.set.elections = append(e.set.elections, e)
	e.slots, e.toRead.has, e.toWrite.has = make([]slot, shards), make([]bool, shards), make([]bool, shards)
	e.stale, e.waitingSince = true, clock.Never
}

func (p *pass) leave(e *state) {
	set := e.set
	for i := range e.slots {
		p.recount(e, &e.slots[i], 0, [depth - 1]election.SessionID{})
	}
	p.work += len(e.slots) * shardCost
	e.dropCandidates(e.candidates)
	same := func(other *state) bool { return other == e }
	set.elections, set.toRead, set.toWrite = slices.DeleteFunc(set.elections, same), slices.DeleteFunc(set.toRead, same), slices.DeleteFunc(set.toWrite, same)
	if len(set.elections) > 0 {
		p.enqueue(set)
	} else {
		delete(p.groups, set.group)
		p.timers.cancel(set)
	}
	*e = state{name: e.name}
}

func (e *state) dropCandidates(candidates map[election.SessionID]*candidate) {
	for id, c := range candidates {
		c.share.users--
		e.set.load.forgetIfUnused(id)
	}
}

// read brings what is known of a set up to date. It reports whether it has finished.
func (p *pass) read(set *set) bool {
	if set.wake != 0 && set.wake <= p.Now { // something that it waited for is due
		set.wake, set.assigned = 0, false
		for _, e := range set.elections {
			if e.expires <= p.Now {
				e.stale = true
				e.read()
			}
			p.timers.wakeBy(set, laterThan(p.Now, e.expires))
		}
	}
	for more := p.allowance(); len(set.toRead) > 0; set.toRead = set.toRead[1:] {
		e := set.toRead[0]
		if !more() || e.touched { // it may have been deleted, which admit will find
			return false
		}
		if !set.spread && p.holderChanged(e) || e.stale {
			p.rank(e)
		}
		for len(e.toRead.shards) > 0 {
			p.readShard(e, e.toRead.take())
		}
		e.reading = false
	}
	return len(p.touched) == 0 || !slices.ContainsFunc(set.elections, func(e *state) bool { return e.touched })
}

func laterThan(now, at clock.Time) clock.Time {
	if at <= now {
		return clock.Never
	}
	return at
}

// rank judges every candidate afresh, and has every queue looked at. New round trips alone move no
// shard of a spread set, so they cost nothing for each shard.
func (p *pass) rank(e *state) {
	sessions, earlier := p.candidates(e.table), e.candidates
	e.stale, e.expires, e.set.assigned, e.set.ranked = false, clock.Never, false, max(e.set.ranked, len(sessions))
	e.rule, e.candidates = p.rule(e.table, sessions), make(map[election.SessionID]*candidate, len(sessions))
	var fit []*election.Session
	for _, s := range sessions {
		c := &candidate{session: s, unfit: p.unfit(e.table, s), measuring: s.Profile.GetMeasuring(), share: e.set.load.of(s.ID), since: p.Now}
		c.share.users++
		if e.candidates[s.ID] = c; c.unfit == "" {
			fit = append(fit, s)
		}
		if left := p.demotion(e.table, s.Name); left > 0 {
			e.expires = min(e.expires, p.Now.Add(left))
		}
	}
	e.dropCandidates(earlier)
	p.timers.wakeBy(e.set, e.expires)

	e.order, e.fit, e.succession = p.order(e, fit, 0), make([]*candidate, len(fit)), nil
	for i := range e.order {
		id := election.SessionID(e.order[i].ID)
		c, was := e.candidates[id], earlier[id]
		c.Result, e.fit[i] = &e.order[i], c
		if was != nil && was.Result != nil && was.Priority == c.Priority && was.Demoted == c.Demoted {
			c.since, e.reorder = was.since, e.reorder || was.measuring != c.measuring
		} else if e.reorder = true; e.set.spread {
			e.set.arrivals.note(p.Now, farthestMember(c.session)/2)
			e.set.reshuffles.note(p.Now, 0)
		}
	}
	if e.named = nil; len(e.table.Pins) > 0 {
		e.named = map[string]*candidate{}
		for _, c := range slices.Backward(e.fit) {
			e.named[c.Name] = c
		}
	}
	if e.set.spread && !e.replaced && maps.Equal(e.pins, e.table.Pins) && maps.EqualFunc(earlier, e.candidates, alike) {
		return
	}
	e.replaced, e.pins = false, maps.Clone(e.table.Pins)
	for shard := range e.slots {
		e.toRead.add(shard)
	}
}

func alike(a, b *candidate) bool {
	return a.unfit == b.unfit && (a.unfit != "" || a.CompareClass(&b.Entrant) == 0)
}

// staying reports whether a claim's session will, as far as the table shows, lead in its turn.
func (e *state) staying(claim election.Claim) bool {
	unfit := e.candidates[claim.Session].unfit
	return (unfit == "" || unfit == Silent) && claim.AskedFor == pb.Cause_NONE && (!claim.Asked || claim.Began != 0)
}

// line returns the first distinct sessions that stay in a queue. The first holds it, or is about to.
func (e *state) line(queue []election.Claim) (line [depth]election.SessionID) {
	length := 0
	for _, claim := range queue {
		if length < depth && e.staying(claim) && !slices.Contains(line[:], claim.Session) {
			line[length], length = claim.Session, length+1
		}
	}
	return line
}

func (p *pass) readShard(e *state, shard int) {
	p.work += shardCost / 4
	s, line := &e.slots[shard], e.line(e.table.Shards[shard].Queue)
	// A first owner is given up if another turns out to be there, and any target if it is no longer fit.
	if target := e.candidates[s.target]; target == nil || target.unfit != "" || s.target == line[0] || s.cause == pb.Cause_NONE && line[0] != 0 {
		s.target = 0
	}
	if s.target == 0 {
		p.recount(e, s, line[0], [depth - 1]election.SessionID(line[1:]))
	}
	if !e.set.spread || s.owner == 0 || len(e.table.Pins) > 0 {
		e.set.assigned = false
	}
	e.write(shard)
}
