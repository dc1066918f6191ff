package schedule

import (
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
)

const (
	// firstWait bounds how long a first election waits for members and measurements. A session that
	// is older than this has had its chance, and is never waited for.
	firstWait = 1500 * time.Millisecond
	// minStandTime is the least that a member is given to stand, once its session is open.
	minStandTime = 400 * time.Millisecond
)

func (e *state) waiting() bool { return e.waitingSince != clock.Never }

// awaitsFirstLeader decides whether an election that nobody leads should be left so for now, so
// that its first leader is already the right one.
func (p *pass) awaitsFirstLeader(e *state) bool {
	since := min(e.waitingSince, p.Now)
	wait := len(e.fit) > 0 && p.Now.Sub(since) < firstWait && p.starting(e) && (e.set.arrivals.open || p.unsettled(e))
	if wait {
		e.waitingSince = since
		p.timers.wakeBy(e.set, min(p.Now.Add(pollEvery), since.Add(firstWait)))
	} else if e.waiting() {
		e.waitingSince = clock.Never
		for shard := range e.slots {
			e.write(shard)
		}
	}
	return wait
}

// starting tells a first election, or the first after all candidates restarted, from a failover.
func (p *pass) starting(e *state) bool {
	first := true
	for i := range e.table.Shards {
		shard := &e.table.Shards[i]
		if e.slots[i].target != 0 || slices.ContainsFunc(shard.Queue, func(c election.Claim) bool {
			return e.candidates[c.Session].unfit != Silent && e.candidates[c.Session].unfit != Gone
		}) {
			return false
		}
		first = first && shard.Vacated == nil && len(shard.Queue) == 0
	}
	return first || !slices.ContainsFunc(e.fit, func(c *candidate) bool { return !p.young(c.session) })
}

func (v *snapshot) young(s *election.Session) bool { return v.age(s.Opened) < firstWait }

// unsettled reports whether a better candidate, or the figures that would show one, may be about to come.
func (p *pass) unsettled(e *state) bool {
	if len(p.Members) <= 1 && len(e.candidates) == 1 {
		return false
	}
	measuring := func(s *election.Session) bool { return !e.set.spread && s.Profile.GetMeasuring() && p.young(s) }
	if slices.ContainsFunc(e.fit, func(c *candidate) bool { return measuring(c.session) }) {
		return true
	}
	if !slices.ContainsFunc(e.fit, func(c *candidate) bool { return c.session.Member }) {
		return false // members that only serve are not going to stand
	}
	members := p.members()
	if len(members) < len(p.Members) && !slices.ContainsFunc(members, func(s *election.Session) bool { return !p.young(s) }) {
		return true
	}
	standWithin := standTime(members)
	return slices.ContainsFunc(members, func(s *election.Session) bool {
		c := e.candidates[s.ID]
		mayStand := !s.Profile.GetWitness() && (c == nil || c.unfit == Unhealthy)
		return measuring(s) || mayStand && p.age(s.Opened) < standWithin
	})
}

// standTime is how long a member may take to stand, from the stamp on its session. That takes three
// round trips: one to commit the session, one to the member and back, and one to commit its candidacy.
func standTime(members []*election.Session) time.Duration {
	var farthest time.Duration
	for _, s := range members {
		farthest = max(farthest, farthestMember(s))
	}
	return min(max(3*farthest, minStandTime), firstWait)
}

// farthestMember returns the longest round trip that a session has measured to a member.
func farthestMember(s *election.Session) (farthest time.Duration) {
	for _, trip := range s.Profile.GetMembers() {
		farthest = max(farthest, figure(trip))
	}
	return farthest
}
