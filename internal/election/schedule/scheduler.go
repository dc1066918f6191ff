// Package schedule decides who should be in which queue. It does no I/O and reads no clock, and
// safety never rests on it: a plan can only append claims, and ask their owners to release them.
//
// Shards that are spread together form a set: those of one election, or of all the elections of a
// group. An election of one shard and no group is a set of its own, and is placed by rank instead.
// A set that was touched goes through three steps:
//
//  1. Read: rank the candidates, and count each shard to its owner, the session that holds it or is about to.
//  2. Assign: give a target to each shard that has no owner, or should have another.
//  3. Write: choose successors, and turn the difference from each queue into appends and asks.
//
// All that the scheduler remembers can be read again from the table, except for how long things
// have lasted. So a new scheduler carries on where another stopped, and at worst waits afresh.
package schedule

import (
	"maps"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

const (
	// Work is counted in units of about 20 ns. One call takes up no more sets once it has spent
	// the budget, and a set gets that much for each of its three steps.
	defaultBudget = 80_000
	shardCost     = 40
	cellCost      = 12 // of a matrix
	rankCost      = 150

	// Each change to a crowd of candidates has them all ranked again. So that this does not take all of
	// a member's time while they arrive, their set then rests for several times as long as it took.
	crowd            = 200
	restPerCandidate = 25 * time.Microsecond

	// pollEvery is how often the scheduler looks at what touches no election: whether a silent
	// session is back, and whether an awaited member has come.
	pollEvery = 25 * time.Millisecond
)

// Input is what a plan or a description is made from.
type Input struct {
	Now   clock.Time
	Wall  time.Time
	Table *election.Table
	// Members names the voters. It is empty on a hosted engine without peers.
	Members []string
	// Silent reports whether a session has missed renewals or their answers, and may yet return.
	// Nil means that none has.
	Silent func(election.SessionID) bool
	// Leaving names a member that is being removed, and is treated as drained.
	Leaving string
}

// Scheduler plans the queues of one table. It is not safe for concurrent use.
type Scheduler struct {
	seed      uint64
	budget    int
	elections map[string]*state
	groups    map[string]*set
	total     load // over all sets

	all     bool     // every election was touched
	touched []*state // since the last plan
	ready   []*set   // with work to do, in turn
	timers  timers
	silent  map[election.SessionID]bool // those that a plan has passed over
	leaving string
}

// New returns a scheduler that has yet to look at any election. Seed fixes the draws of the random rule.
func New(seed uint64) *Scheduler {
	return &Scheduler{
		seed: seed, budget: defaultBudget, all: true, elections: map[string]*state{}, groups: map[string]*set{},
		total: load{}, silent: map[election.SessionID]bool{},
	}
}

// Touch notes a change to a shard's queue, or with [election.AllShards] to anything else about an election.
func (s *Scheduler) Touch(name string, shard int) {
	e := s.elections[name]
	if e == nil {
		e = &state{name: name, stale: true}
		s.elections[name] = e
	}
	if shard < 0 || shard >= len(e.slots) {
		e.stale = true
	} else {
		e.toRead.add(shard)
	}
	if !e.touched {
		e.touched, s.touched = true, append(s.touched, e)
	}
}

// TouchAll makes the next plan look at everything. Call it when commands may have been lost, or when
// the table or its members were replaced.
func (s *Scheduler) TouchAll() { s.all = true }

// pass is one call of Plan.
type pass struct {
	*Scheduler
	*snapshot
	work     int
	commands []*pb.Command
}

// Plan returns commands to stamp and propose, each of at most 16 KiB, and when to call again if
// nothing is touched first. Call it again only once they have been applied, or after TouchAll.
func (s *Scheduler) Plan(in Input) (commands []*pb.Command, wake clock.Time) {
	p := &pass{Scheduler: s, snapshot: &snapshot{Input: in, passedOver: s.silent}}
	p.findTouched()
	for len(s.touched) > 0 && p.work < p.budget {
		e := s.touched[0]
		s.touched[0], s.touched = nil, s.touched[1:]
		p.admit(e)
	}
	for set := s.timers.due(in.Now); set != nil; set = s.timers.due(in.Now) {
		p.enqueue(set)
	}
	// A set with work left goes to the back, and must not come round again before its commands apply.
	p.work = 0
	for turns := len(s.ready); turns > 0 && p.work < p.budget; turns-- {
		set := s.ready[0]
		s.ready[0], s.ready, set.ready = nil, s.ready[1:], false
		switch {
		case in.Now < set.restUntil:
			s.timers.wakeBy(set, set.restUntil)
		case !p.read(set) || !p.assign(set) || !p.write(set):
			p.enqueue(set)
		case set.ranked > crowd:
			set.restUntil, set.ranked = in.Now.Add(time.Duration(set.ranked)*restPerCandidate), 0
		}
	}
	switch wake = s.timers.next(); {
	case len(s.ready) > 0 || len(s.touched) > 0:
		wake = in.Now
	case len(s.silent) > 0:
		wake = min(wake, in.Now.Add(pollEvery))
	}
	return p.commands, wake
}

// findTouched adds the changes that the table does not report.
func (p *pass) findTouched() {
	if p.all || p.leaving != p.Leaving {
		p.all, p.leaving = false, p.Leaving
		for _, name := range slices.Concat(p.Table.ElectionNames(), slices.Sorted(maps.Keys(p.elections))) {
			p.Touch(name, election.AllShards)
			p.elections[name].table = nil // so that every queue is read again
		}
	}
	var back []election.SessionID
	for id := range p.silent {
		if session := p.Table.Sessions[id]; session == nil || gone(session) {
			delete(p.silent, id)
		} else if p.Silent == nil || !p.Silent(id) {
			back = append(back, id)
		}
	}
	slices.Sort(back)
	for _, id := range back {
		delete(p.silent, id)
		for _, name := range slices.Sorted(maps.Keys(p.Table.Sessions[id].Elections)) {
			p.Touch(name, election.AllShards)
		}
	}
}

func (p *pass) enqueue(set *set) {
	if !set.ready {
		set.ready, p.ready = true, append(p.ready, set)
	}
}

// allowance returns a test of whether one step of a set may go on. Take it just before work that
// makes progress, or a large set could spend every call on its preparations.
func (p *pass) allowance() func() bool {
	limit := p.work + p.budget
	return func() bool { return p.work < limit }
}
