package lease

import (
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/tenure"
)

const (
	// deferFor bounds how long a winner that may lead waits for a better member to be ready.
	deferFor   = time.Second
	maxBacklog = 8
	// pinGrace is how long a pinned member may be unfit before it counts as having failed.
	pinGrace = time.Second
)

// steering is a leader's placement work.
type steering struct {
	reviewAt            clock.Time
	order               []place.Candidate // of the members that answer
	succession          []uint8
	predecessor, moveTo string

	voidPin  bool       // the pinned member's reign has just ended
	pinUnfit clock.Time // since when the pinned member has been no candidate
}

func (m *Machine) reviewSoon() {
	if m.reign != nil {
		m.reign.reviewAt = 0
	}
}

// steer takes the Term or passes it on, moves it when that pays, and looks after the roster.
func (m *Machine) steer() {
	r := m.reign
	// Reviews ride on renewals' wake-ups.
	reviewed := m.now >= r.reviewAt
	if reviewed {
		r.reviewAt = m.now.Add(place.ReviewEvery)
		m.review()
	}
	switch {
	case !r.taken:
		m.takeOrPass()
	case reviewed:
		m.considerMove()
	}
	if reviewed && m.reign == r && m.mayPropose() {
		m.tendRoster()
	}
}

func (m *Machine) review() {
	r, survey := m.reign, m.answeringSurvey()
	r.order = survey.Order()
	if m.now.Sub(r.since) < r.pace.Length {
		survey = m.survey() // the far members have had no time to answer
	}
	r.succession = nil
	for _, name := range place.Names(survey.Succession(m.config.Name)) {
		r.succession = append(r.succession, uint8(m.roster.index(name)))
	}
	switch {
	case m.roster.Pin == "" || m.roster.Pin == m.config.Name:
		r.voidPin, r.pinUnfit = false, 0
	case slices.ContainsFunc(r.order, func(c place.Candidate) bool { return c.Pinned }):
		r.pinUnfit = 0
	case r.pinUnfit == 0:
		r.pinUnfit = m.now
	case m.now.Sub(r.pinUnfit) >= pinGrace:
		r.voidPin = true
	}
}

// answeringSurvey goes by answers to renewals, which tell of a dead member sooner than link state.
func (m *Machine) answeringSurvey() place.Survey {
	survey := m.survey()
	for i, member := range survey.Members {
		if member.Name != m.config.Name && !m.reign.answering(m.now, m.roster.named(member.Name).ID) {
			survey.Members[i].Standing = false
		}
	}
	if m.reign.voidPin && survey.Pin != m.config.Name {
		survey.Pin = ""
	}
	return survey
}

// takeOrPass decides what a winner does. After a failover it does not wait to learn who is best
// placed, since the succession has seen to that.
func (m *Machine) takeOrPass() {
	r := m.reign
	patient := m.now.Sub(r.since) < deferFor
	if !patient && !m.seat.Profile().Eligible() && (!m.seesMajority() || m.journal.stalled(m.now)) {
		m.standAside()
		return
	}
	if m.parting.leaving {
		if !patient || m.chooseHeir() != 0 {
			m.abdicate(r.term, r.cause)
		}
		return
	}
	if len(r.order) == 0 || patient && m.tooSoon() {
		return
	}
	own := place.Index(r.order, m.config.Name)
	for i, rival := range r.order {
		if own >= 0 && (i == own || m.now < m.parting.retryMoveAt || !r.cold && !rival.Outranks(r.order[own])) {
			break
		}
		// Until the log is applied, it may hold a pin that says otherwise.
		if (own < 0 || m.journal.allApplied()) && m.couldWin(m.roster.named(rival.Name)) {
			m.intendMove(rival.Name)
			m.abdicate(r.term, r.cause)
			return
		}
		if patient {
			return
		}
	}
	m.take()
}

// tooSoon reports whether a winner should let a moment pass before it decides.
func (m *Machine) tooSoon() bool {
	r := m.reign
	// Terms that end before their first entry is committed would make the log grow.
	if r.cold && !m.allAnswering() || m.journal.lastIndex()-m.journal.applied > maxBacklog {
		return true
	}
	// A member of higher priority may just be farther than the majority. It gets one round trip.
	for _, member := range m.roster.Members {
		n, _ := m.peers.note(member.Name)
		expected := n.Eligible() && n.Priority > m.seat.Profile().Priority && member.Name != r.predecessor
		if expected && !r.answering(m.now, member.ID) && !m.due(r.since.Add(m.peers.roundTrip(member.Name)+slack)) {
			return true
		}
	}
	return false
}

func (m *Machine) allAnswering() bool {
	return m.roster.countVoters(func(member member) bool {
		return m.peers.reachable(member.Name) && !m.reign.answering(m.now, member.ID)
	}) == 0
}

func (m *Machine) considerMove() {
	r := m.reign
	move := m.mover.Consider(m.now, m.config.Name, r.order)
	if move.Reason == place.Stay || m.now >= r.lateAt() || m.now < m.parting.retryMoveAt {
		return
	}
	if !m.journal.allApplied() || !m.couldWin(m.roster.named(move.To)) {
		r.reviewAt = m.now.Add(minInterval)
		return
	}
	m.intendMove(move.To)
	m.seat.Stop(m.now, tenure.CauseOf(move.Reason))
}

func (m *Machine) intendMove(to string) {
	m.reign.moveTo, m.parting.retryMoveAt = to, m.now.Add(place.HoldTime)
}

// succession returns the order that the last leader published.
func (m *Machine) succession() []string {
	indexes := m.following.renewal.Succession
	if m.reign != nil {
		indexes = m.reign.succession
	}
	var names []string
	for _, i := range indexes {
		// While a change of roster spreads, this may name the wrong member, which only costs time.
		if int(i) < len(m.roster.Members) {
			names = append(names, m.roster.Members[i].Name)
		}
	}
	return names
}
