package lease

import (
	"fmt"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/mesh/route"
	"github.com/caucus/caucus/internal/tenure"
)

// mayPropose allows one change at a time, and only once no lease can run that was counted under an
// earlier roster. Majorities of rosters two changes apart need not share a member, so the next
// winner might not hear of such a lease.
func (m *Machine) mayPropose() bool {
	return m.journal.allApplied() && m.waitedOut() && m.now >= m.reign.settledAt
}

// tendRoster makes the next change that needs no operator.
func (m *Machine) tendRoster() {
	if m.reign.voidPin {
		m.propose(m.roster.pinned(""))
		return
	}
	for _, member := range m.roster.Members {
		if next, ok := m.nextStep(member); ok && m.keepsMajority(m.roster.with(next)) {
			m.propose(m.roster.with(next))
			return
		}
	}
}

// nextStep brings a member with a new data directory towards a vote. A wiped disk has forgotten
// its votes and promises, so it never stands in for the old one: that is removed first.
func (m *Machine) nextStep(was member) (member, bool) {
	r, next := m.reign, was
	note, heard := m.peers.note(was.Name)
	newcomer := heard && m.roster.withID(note.ID).ID == 0 && (note.Cluster == 0 || note.Cluster == m.roster.Cluster)
	switch answering := r.answering(m.now, was.ID); {
	case newcomer && was.ID == 0:
		next.ID = note.ID
	case newcomer && !answering && m.now.Sub(r.since) > r.pace.Length:
		next.ID, next.Voter = 0, false
	case !was.Voter && answering && r.members[was.ID].applied == m.journal.applied:
		next.Voter = true
	}
	return next, next != was
}

func (m *Machine) keepsMajority(next roster) bool {
	return next.countVoters(func(member member) bool { return m.reign.answering(m.now, member.ID) }) >= next.majority()
}

// removal is an operator's request, which comes again and again until it is done.
type removal struct {
	name        string
	first, last clock.Time
}

// confirmed reports whether a majority of next has answered since a removal was asked for. A member
// that died just before still counts as answering, and the cluster would be left depending on it.
func (m *Machine) confirmed(name string, next roster) bool {
	const newRequestAfter = 3 * time.Second
	asked := &m.reign.removal
	if asked.name != name || m.now.Sub(asked.last) > newRequestAfter {
		asked.name, asked.first = name, m.now
	}
	asked.last = m.now
	return next.countVoters(func(member member) bool {
		s := m.reign.members[member.ID]
		return s != nil && s.round >= asked.first
	}) >= next.majority()
}

// Do starts or continues an operator's command.
func (m *Machine) Do(now clock.Time, command tenure.Command) (done bool, err error) {
	m.begin(now)
	defer m.settle()
	if m.reign == nil {
		return false, tenure.ErrNotLeader
	}
	// A new leader may not have applied the last change, or heard from every member.
	if !m.journal.allApplied() || m.now.Sub(m.reign.since) < m.reign.pace.Length && !m.allAnswering() {
		return false, nil
	}
	switch command.Op {
	case tenure.OpPin:
		return m.pin(command.Name)
	case tenure.OpUnpin:
		return m.reach(m.roster.pinned("")), nil
	case tenure.OpAdd:
		return m.add(command.Name, command.Address)
	case tenure.OpRemove:
		return m.remove(command.Name)
	}
	return false, fmt.Errorf("the leader does not know the command %q; upgrade it", command.Op)
}

// reach reports whether the roster is as wanted, and if not, proposes that when it may.
func (m *Machine) reach(want roster) bool {
	if want.Pin == m.roster.Pin && slices.Equal(want.Members, m.roster.Members) {
		return true
	}
	if m.mayPropose() {
		m.propose(want)
	}
	return false
}

func (m *Machine) pin(name string) (bool, error) {
	if member := m.roster.named(name); member.Name != "" && !member.Voter {
		return false, fmt.Errorf("%s is still joining; try again once it votes", name)
	}
	if m.seat.Hold().Ending != tenure.NoCause {
		return false, nil
	}
	if err := m.survey().CheckCandidate(name); err != nil {
		return false, err
	}
	if !m.reign.answering(m.now, m.roster.named(name).ID) {
		return false, fmt.Errorf("%s does not answer the leader; start it, or mend its links", name)
	}
	leads := name == m.config.Name && m.reign.taken
	m.reign.voidPin = false
	return m.reach(m.roster.pinned(name)) && leads, nil
}

func (m *Machine) add(name, address string) (bool, error) {
	for _, other := range m.roster.Members {
		if other.Address == address && other.Name != name {
			return false, fmt.Errorf("%s is the address of %s; remove that member first", address, other.Name)
		}
	}
	member := m.roster.named(name)
	if member.Name == "" && len(m.roster.Members) == route.MaxNodes {
		return false, fmt.Errorf("the cluster has %d members, which is the limit; remove one first", route.MaxNodes)
	}
	member.Name, member.Address = name, address
	return m.reach(m.roster.with(member)), nil
}

func (m *Machine) remove(name string) (bool, error) {
	next := m.roster.without(name)
	switch {
	case m.roster.index(name) < 0:
		return true, nil
	case name == m.roster.Pin:
		return false, fmt.Errorf("the lead is pinned to %s; transfer it, or end the pin, first", name)
	case !m.keepsMajority(next):
		return false, fmt.Errorf("without %s the live members would be no majority; add a member, or bring one back, first", name)
	case name != m.config.Name:
		return m.confirmed(name, next) && m.reach(next), nil
	}
	// The next leader removes this one, when the command is repeated.
	r := m.reign
	heir := slices.IndexFunc(r.order, func(c place.Candidate) bool { return c.Name != name })
	switch {
	case heir < 0:
		return false, fmt.Errorf("%s leads, and no other member is a candidate; stop it, or start a candidate, first", name)
	case r.taken:
		r.moveTo = r.order[heir].Name
		m.seat.Stop(m.now, tenure.Transfer)
	}
	return false, nil
}
