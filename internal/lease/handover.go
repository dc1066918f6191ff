package lease

import (
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/mesh/route"
	"github.com/caucus/caucus/internal/tenure"
)

const (
	// A lost release costs a lease's wait, so it is sent this many times.
	releaseCopies = 4
	// A member that is back in touch this soon after losing its term need not have lost it.
	needlessWithin = 1500 * time.Millisecond
	// lingerFor bounds how long a member that has handed over stays to give its vote.
	lingerFor = time.Second
)

// parting is what outlives a reign.
type parting struct {
	began tenure.Cause // why this member's latest Term began

	release  release
	copies   int
	repeatAt clock.Time

	// A handover that fails brings the lead straight back, and must not be tried again at once.
	retryMoveAt   clock.Time
	needlessUntil clock.Time
	lingerUntil   clock.Time
	leaving       bool
}

// Leave makes the member stop campaigning, and hand over if it is, or becomes, a caretaker.
func (m *Machine) Leave(now clock.Time) {
	m.begin(now)
	m.parting.leaving = true
	if m.reign != nil || m.campaign.term != 0 {
		m.parting.lingerUntil = now.Add(lingerFor)
	}
	m.settle()
}

// Lingering reports whether a successor may still need this member's release or vote.
func (m *Machine) Lingering() bool {
	return m.now < m.parting.lingerUntil && !m.following.live(m.now) && m.roster.voters() > 1 && m.seesMajority()
}

// Finish reports that the work of a term has returned.
func (m *Machine) Finish(now clock.Time, token uint64) {
	m.begin(now)
	deadline := m.seat.Hold().Deadline
	if cause, ok := m.seat.Finish(token); ok {
		if cause == tenure.Failover {
			m.parting.needlessUntil = deadline.Add(needlessWithin)
		}
		m.abdicate(m.roster.termOf(token), cause)
	}
	m.settle()
}

// abdicate gives up a Raft term in which no work runs, and none ever will.
func (m *Machine) abdicate(term uint64, cause tenure.Cause) {
	r := release{Term: term, Won: true, Cause: cause}
	if m.reign != nil && m.reign.term == term {
		r.Successor = m.chooseHeir()
		m.stepDown()
	} else {
		r.Successor = m.firstInLine()
	}
	if r.Successor != 0 {
		m.parting.lingerUntil = m.now.Add(lingerFor)
	}
	m.letGo(r)
}

// standAside is for a caretaker that cannot hand over, since its disk is stalled or no two-way path
// joins it to a majority. Its renewals may still get through, and hold the candidates back.
func (m *Machine) standAside() {
	r := release{Term: m.reign.term, Won: true, Cause: m.reign.cause}
	m.stepDown()
	m.letGo(r)
	m.campaign.notBefore = m.now.Add(hopelessInterval)
}

func (m *Machine) letGo(r release) {
	m.announceRelease(r)
	m.heedRelease(sender{m.config.Name, m.config.ID}, &r)
}

// chooseHeir names the member that should campaign first, or 0.
func (m *Machine) chooseHeir() uint64 {
	r := m.reign
	if m.now >= r.lateAt() {
		// Its renewals fail, so this member cannot tell who is best. If it still hears a majority, paths
		// have only grown longer, and it is the quickest heir. If it is deaf, votes for it would be wasted.
		lastHeard := m.byMajority(func(s *standing) clock.Time { return max(s.heard, s.repeated) })
		if m.now.Sub(lastHeard) < r.pace.suspectAfter() && m.mayCampaign() && m.seat.Profile().Eligible() {
			return m.config.ID
		}
		return m.firstInLine()
	}
	line := append([]string{r.moveTo}, place.Names(m.answeringSurvey().Order())...)
	line = append(line, m.config.Name)
	for _, member := range m.roster.Members {
		line = append(line, member.Name)
	}
	for _, name := range line {
		if member := m.roster.named(name); m.couldWin(member) {
			return member.ID
		}
	}
	return 0
}

func (m *Machine) firstInLine() uint64 {
	if line := m.succession(); len(line) > 0 {
		return m.roster.named(line[0]).ID
	}
	return 0
}

// couldWin reports whether a member is a live voter whose log is as long as the leader's.
func (m *Machine) couldWin(member member) bool {
	if member.ID == m.config.ID {
		return m.mayCampaign()
	}
	caughtUp := false
	m.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		caughtUp = caughtUp || id == member.ID && progress.Match == m.journal.lastIndex()
	})
	return member.Voter && caughtUp && m.reign.answering(m.now, member.ID)
}

func (m *Machine) announceRelease(r release) {
	m.parting.release, m.parting.copies, m.parting.repeatAt = r, releaseCopies, m.now
	m.repeatRelease()
}

func (m *Machine) repeatRelease() {
	if p := &m.parting; p.copies > 0 && m.due(p.repeatAt) {
		m.broadcast(&p.release, route.Flood)
		// Doubling spreads the copies over an outage.
		p.repeatAt = m.schedule(2 * retryInterval << (releaseCopies - p.copies))
		p.copies--
	}
}
