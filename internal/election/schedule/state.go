package schedule

import (
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/vote"
)

// set is the shards that are spread together.
type set struct {
	group     string
	spread    bool // false for one election of one shard
	elections []*state
	load      load // a set that is not spread shares the scheduler's total

	toRead, toWrite []*state
	assigned        bool // nothing that decides the owners has changed since they were last assigned
	arrivals        burst
	reshuffles      burst // of owners, after which the successors are spread again

	ranked    int // the most candidates in one ranking, since it last rested
	restUntil clock.Time

	ready bool
	wake  clock.Time
	timer int // its place in the heap, counting from 1
}

// state is what the scheduler keeps about one election.
type state struct {
	name  string
	table *election.Election
	set   *set
	slots []slot

	touched, reading, writing bool // it is in the list of that name
	stale                     bool // more than its queues has changed
	replaced                  bool // any of its queues may have changed unseen
	toRead, toWrite           shardList
	pins                      map[int]string // as of the last ranking

	rule       vote.Rule
	candidates map[election.SessionID]*candidate
	fit        []*candidate          // best first
	named      map[string]*candidate // the best of them by each name, if there are pins
	order      []place.Result        // of the same
	expires    clock.Time            // when a demotion ends, and with it this order

	waitingSince clock.Time                      // for a first leader; Never if it is not waiting
	survivors    map[string][]election.SessionID // of each pinned node that is missed: who outlived it
	single
}

// candidate is a session, as the last ranking found it.
type candidate struct {
	*place.Result // nil if it is unfit
	session       *election.Session
	unfit         Unfit
	measuring     bool
	share         *share
	since         clock.Time // when it became fit, with its present priority and demotion
}

// slot is one shard.
type slot struct {
	// The shard is counted to its owner, which is its target if it has one, and to its successors.
	owner      election.SessionID
	successors [depth - 1]election.SessionID
	since      clock.Time // when it got this owner

	target   election.SessionID // until the queue shows it as the holder
	cause    pb.Cause           // of the move to the target
	respread bool               // its first successor should be checked against the others
}

// shardList is a set of shards, in the order that they were added.
type shardList struct {
	shards []int
	has    []bool
}

func (l *shardList) add(shard int) {
	if !l.has[shard] {
		l.has[shard], l.shards = true, append(l.shards, shard)
	}
}

func (l *shardList) take() (shard int) {
	shard, l.shards = l.shards[0], l.shards[1:]
	l.has[shard] = false
	return shard
}

// burst tells when changes that come together are over, so that they are answered once.
type burst struct {
	open         bool
	first, quiet clock.Time // quiet is when it ends, if nothing more comes
}

const (
	burstQuiet   = 40 * time.Millisecond
	longestBurst = 400 * time.Millisecond
)

// note adds a change. Others that were made at the same instant may take up to lag longer to arrive.
func (b *burst) note(now clock.Time, lag time.Duration) {
	if !b.open {
		b.open, b.first = true, now
	}
	b.quiet = max(b.quiet, now.Add(lag+burstQuiet))
}

func (b *burst) end() clock.Time { return min(b.quiet, b.first.Add(longestBurst)) }

// load is what each session has been given.
type load map[election.SessionID]*share

type share struct {
	held     int
	queued   int                        // as a successor
	inherits map[election.SessionID]int // as the first successor, by owner
	users    int                        // the candidacies that point to it
}

func (l load) of(id election.SessionID) *share {
	if l[id] == nil {
		l[id] = &share{inherits: map[election.SessionID]int{}}
	}
	return l[id]
}

// count adds a shard, or with a step of -1 takes it away.
func (l load) count(s *slot, step int) {
	if s.owner == 0 {
		return
	}
	l.of(s.owner).held += step
	l.forgetIfUnused(s.owner)
	for i, id := range s.successors {
		if id == 0 {
			break
		}
		share := l.of(id)
		if share.queued += step; i == 0 {
			if share.inherits[s.owner] += step; share.inherits[s.owner] == 0 {
				delete(share.inherits, s.owner)
			}
		}
		l.forgetIfUnused(id)
	}
}

func (l load) forgetIfUnused(id election.SessionID) {
	if share := l[id]; share.held == 0 && share.queued == 0 && share.users == 0 {
		delete(l, id)
	}
}

// recount counts a shard to another owner or other successors.
func (p *pass) recount(e *state, s *slot, owner election.SessionID, successors [depth - 1]election.SessionID) {
	if s.owner == owner && s.successors == successors {
		return
	}
	if s.owner != owner {
		if s.since, e.set.assigned = p.Now, false; e.set.spread {
			e.set.reshuffles.note(p.Now, 0)
			p.total.count(&slot{owner: s.owner}, -1)
			p.total.count(&slot{owner: owner}, 1)
		}
	}
	e.set.load.count(s, -1)
	s.owner, s.successors = owner, successors
	e.set.load.count(s, 1)
}

func (e *state) write(shard int) {
	if e.toWrite.add(shard); !e.writing {
		e.writing, e.set.toWrite = true, append(e.set.toWrite, e)
	}
}
