package lease

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/route"
	"github.com/caucus/caucus/internal/tenure"
)

const (
	// hurryFor outlasts the time that link state takes to learn of a cut.
	hurryFor = 500 * time.Millisecond
	// minElection keeps tokens behind the wall clock, so that those of a later founding are higher.
	minElection = 1200 * time.Microsecond
	// resendEvery paces Raft's own retries to members whose logs lag.
	resendEvery = 100 * time.Millisecond
)

// reign is one spell as the Raft leader. It gives at most one Term. Without one, the leader is a
// caretaker: it renews, and looks after the roster, until some member may lead.
type reign struct {
	term   uint64
	since  clock.Time
	takeAt clock.Time // the soonest that its Term may begin
	cause  tenure.Cause
	cold   bool // no member had led since this one started
	taken  bool // its Term has begun

	pace      pace
	roundTrip roundTrip
	members   map[uint64]*standing

	round     clock.Time // the latest that a majority has answered
	advanced  clock.Time // when it did
	deadline  clock.Time // how long a majority's answers last
	settledAt clock.Time // when those counted under the previous roster have run out

	sentAt, resentAt, hurryUntil clock.Time

	steering
	removal removal
}

// standing is what one member has answered in a reign.
type standing struct {
	round, until clock.Time
	heard        clock.Time // when it last answered a new round
	repeated     clock.Time // when it last repeated an answer
	applied      uint64
}

func (m *Machine) beginReign(term uint64) {
	f := &m.following
	r := &reign{term: term, since: m.now, advanced: m.now, cause: f.cause, cold: f.cold(), members: map[uint64]*standing{}}
	if r.cold {
		r.cause = tenure.Elected
	}
	m.config.Logger.Debug("won the vote", "term", term)
	r.takeAt = m.campaign.began.Add(minElection)
	r.predecessor, r.voidPin = f.leader.name, f.leader.name == m.roster.Pin
	for id, a := range m.campaign.answers {
		r.record(m.now, id, &a)
	}
	r.roundTrip.add(m.campaign.lastRTT)
	m.noteNewLeader(r.cause)
	m.reign, m.campaign = r, campaign{}
	m.following = following{leader: sender{m.config.Name, m.config.ID}, gone: true, cause: tenure.Failover}
	m.mover.Reset()
	m.wakeBy(m.now)
}

// endReign is for a leader that Raft has deposed, or that is about to step down.
func (m *Machine) endReign() {
	r := m.reign
	m.reign = nil
	m.config.Logger.Debug("stepped down", "term", r.term, "latest", m.journal.term(), "lease", r.pace.Length, "silence", m.now.Sub(r.advanced))
	m.following.heard, m.following.renewal = m.now, m.renewal(r)
	if r.taken {
		m.seat.Abandon(m.now, tenure.Failover) // the release must wait for the work
	} else if m.role != raft.StateLeader {
		m.horizons.release(m.now, claim{r.term, m.config.ID})
		m.announceRelease(release{Term: r.term})
	}
}

func (m *Machine) stepDown() {
	m.endReign()
	m.startRaft(m.roster)
	m.wakeBy(m.now)
}

// lead is the Raft leader's work.
func (m *Machine) lead() {
	r := m.reign
	if r.sentAt == 0 {
		m.renew()
	}
	if r.taken && !m.seat.Renewing(m.now) {
		m.stepDown()
		return
	}
	if !r.taken && m.due(max(r.deadline, r.advanced.Add(r.pace.Length))) {
		m.abdicate(r.term, r.cause)
		return
	}
	if m.steer(); m.reign != r {
		return
	}
	interval := r.pace.Interval
	if m.due(r.lateAt()) {
		r.hurry(m.now)
		interval = m.retryInterval(r.pace)
	}
	if m.due(r.sentAt.Add(interval)) {
		m.renew()
		m.wakeBy(m.now.Add(interval))
		m.resendLog()
	}
}

// lateAt is when the round after the last good one is overdue.
func (r *reign) lateAt() clock.Time {
	return max(r.round.Add(r.pace.Interval), r.since).Add(r.roundTrip.overdue())
}

// nextAnswers is when a majority should have answered again. While rounds are on time, the next is
// already in flight; a lease has no room for a whole new round trip to a distant majority.
func (r *reign) nextAnswers(now clock.Time) clock.Time {
	afresh := now.Add(r.roundTrip.overdue())
	if now < r.lateAt() {
		return min(afresh, r.lateAt())
	}
	return afresh
}

// hurry sends renewals by every path for a while.
func (r *reign) hurry(now clock.Time) { r.hurryUntil = now.Add(hurryFor) }

func (m *Machine) renew() {
	r := m.reign
	if r.sentAt == 0 {
		r.hurry(m.now) // link state may lag behind whatever caused the election
	}
	r.sentAt = m.now
	r.pace = paceFor(m.config.Lease, r.roundTrip.typical(), m.strain.value(m.now))
	next := m.renewal(r)
	m.broadcast(&next, reachFor(next.Urgent))
	m.countOwnAnswer(r.pace.Length)
}

func (m *Machine) renewal(r *reign) renewal {
	return renewal{renewalFields{
		Term: r.term, Round: m.now, pace: r.pace,
		Holding: r.taken, Cause: r.cause, Urgent: m.now < r.hurryUntil,
	}, r.succession}
}

func (m *Machine) countOwnAnswer(length time.Duration) {
	r := m.reign
	granted := m.promise(claim{r.term, m.config.ID}, m.now, length)
	r.record(m.now, m.config.ID, &answer{Round: m.now, Granted: granted, Applied: m.journal.applied})
	m.tally(true)
}

func (m *Machine) countAnswer(from sender, a *answer) {
	r := m.reign
	if r == nil || a.Term != r.term || m.roster.withID(from.id).ID == 0 {
		return
	}
	if !r.answering(m.now, from.id) {
		m.reviewSoon()
	}
	if a.Repeat {
		r.hurry(m.now)
	}
	m.strain.raise(m.now, a.Strain-slack) // less a little, or it would never be seen to fall
	r.record(m.now, from.id, a)
	m.tally(!a.Repeat)
}

// record counts a lease from the sending of its round, since the promise was made after that.
func (r *reign) record(now clock.Time, id uint64, a *answer) {
	s := r.members[id]
	if s == nil {
		s = new(standing)
		r.members[id] = s
	}
	s.round, s.until = max(s.round, a.Round), max(s.until, a.Round.Add(tenure.Usable(a.Granted)))
	s.applied = max(s.applied, a.Applied)
	if a.Repeat {
		s.repeated = now
	} else {
		s.heard = now
	}
}

// tally works out what a majority of the voters has granted.
func (m *Machine) tally(timely bool) {
	r := m.reign
	if round := m.byMajority(func(s *standing) clock.Time { return s.round }); round > r.round {
		if r.round >= r.since && m.now.Sub(r.round) > r.pace.Interval+r.roundTrip.overdue() {
			m.strain.spent(m.now, m.now.Sub(r.round), r.roundTrip.typical())
		}
		if timely && round >= r.since {
			r.roundTrip.add(m.now.Sub(round))
		}
		r.round, r.advanced = round, m.now
	}
	r.deadline = max(r.deadline, m.byMajority(func(s *standing) clock.Time { return s.until }))
	if r.taken {
		m.seat.Extend(m.now, r.deadline)
	}
}

// byMajority returns the latest instant that a majority of the voters has reached.
func (m *Machine) byMajority(instant func(*standing) clock.Time) clock.Time {
	instants := make([]clock.Time, 0, route.MaxNodes)
	for _, member := range m.roster.Members {
		if s := m.reign.members[member.ID]; member.Voter && s != nil {
			instants = append(instants, instant(s))
		}
	}
	majority := m.roster.majority()
	if len(instants) < majority {
		return 0
	}
	slices.Sort(instants)
	return instants[len(instants)-majority]
}

// answering reports whether a member has answered lately.
func (r *reign) answering(now clock.Time, id uint64) bool {
	s := r.members[id]
	return s != nil && s.heard != 0 && now.Sub(s.heard) < r.pace.Length
}

// waitedOut reports whether every earlier lease has run out.
func (m *Machine) waitedOut() bool {
	return m.due(m.horizons.clearAt(claim{m.reign.term, m.config.ID}))
}

// take begins the reign's Term, if the lease leaves time for one more round.
func (m *Machine) take() {
	r := m.reign
	if !m.waitedOut() || !m.due(r.takeAt) || r.deadline.Add(-m.seat.Notice) < r.nextAnswers(m.now) {
		return
	}
	if r.taken = m.seat.Take(m.now, m.roster.token(r.term), r.deadline); r.taken {
		m.parting.began = r.cause
		m.renew() // so that the others hear at once
	}
}

// resendLog has Raft retry while a member that answers is behind.
func (m *Machine) resendLog() {
	r, last := m.reign, m.journal.lastIndex()
	if m.now.Sub(r.resentAt) < resendEvery {
		return
	}
	for id, s := range r.members {
		if s.applied < last && id != m.config.ID && r.answering(m.now, id) {
			r.resentAt = m.now
			m.raft.Tick()
			m.pump()
			return
		}
	}
}
