package lease

import (
	"fmt"
	"strings"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/tenure"
)

// Report describes the cluster as this member sees it.
func (m *Machine) Report(now clock.Time) tenure.Report {
	m.Tick(now)
	report := tenure.Report{Survey: m.survey(), Lease: m.config.Lease}
	switch f := &m.following; {
	case m.reign != nil:
		report.Lease, report.Succession = m.reign.pace.Length, m.succession()
	case f.live(now):
		report.Lease, report.Succession = f.renewal.Length, m.succession()
		if n, heard := m.peers.note(f.leader.name); heard {
			report.Survey.Rule = n.Rule
		}
	}
	members := m.roster.Members
	if m.raft == nil {
		for _, name := range m.listed() {
			n, heard := m.peers.note(name)
			members = append(members, member{Name: name})
			report.Survey.Members = append(report.Survey.Members, place.Member{Name: name, Profile: n.Profile, Reachable: heard})
		}
	}
	for _, member := range members {
		n, heard := m.peers.note(member.Name)
		report.Members = append(report.Members, tenure.Member{
			Name: member.Name, Address: m.peers.addresses[member.Name],
			Joining: !member.Voter || heard && !m.present(member), Trouble: m.trouble(member, n, heard),
		})
	}
	if m.State().Leader.Name == "" {
		report.Waiting = m.waiting(report.Survey)
	}
	return report
}

func (m *Machine) trouble(member member, n note, heard bool) string {
	switch {
	case !heard:
		return ""
	case m.raft == nil && n.Cluster == 0 && n.List != m.peers.list:
		return "it lists other peers; give every member the same list"
	case m.raft != nil && n.Cluster != 0 && n.Cluster != m.roster.Cluster:
		return "its data directory is from another founding; wipe it, and it will rejoin"
	case m.wiped(member):
		return "its data directory is new, so it has no vote until a leader has admitted it"
	}
	return n.Disk
}

// wiped reports whether a member has come back with another data directory.
func (m *Machine) wiped(member member) bool {
	n, heard := m.peers.note(member.Name)
	return heard && member.ID != 0 && n.ID != member.ID
}

const foundAgain = "if a majority of them is lost for good, stop every member, empty every data directory, and start again"

// waiting says what stands between the cluster and a leader.
func (m *Machine) waiting(survey place.Survey) string {
	if m.raft == nil {
		return m.waitingToJoin()
	}
	if m.latestRoster().withID(m.config.ID).ID == 0 {
		return fmt.Sprintf("%s has been removed from the cluster; stop it, or add it again", m.config.Name)
	}
	if wiped := m.roster.countVoters(m.wiped); m.roster.voters()-wiped < m.roster.majority() {
		return fmt.Sprintf("%d of %d members have lost their old data directories; %s", wiped, m.roster.voters(), foundAgain)
	}
	var missing []string
	for _, member := range m.roster.Members {
		if n, _ := m.peers.note(member.Name); member.Voter && (!m.present(member) || n.Disk != "") {
			missing = append(missing, member.Name)
		}
	}
	if voters := m.roster.voters(); voters-len(missing) < m.roster.majority() {
		return fmt.Sprintf("only %d of %d members can vote, and it takes %d; waiting for %s",
			voters-len(missing), voters, m.roster.majority(), strings.Join(missing, ", "))
	}
	if len(survey.Order()) == 0 {
		return tenure.NoCandidate
	}
	return "an election is under way"
}

func (m *Machine) waitingToJoin() string {
	var missing []string
	for _, name := range m.listed() {
		n, heard := m.peers.note(name)
		if heard && n.Cluster != 0 {
			return fmt.Sprintf("%s has a cluster already; waiting for a leader to admit %s. That takes a majority of the old data directories; %s",
				name, m.config.Name, foundAgain)
		}
		if !heard || n.List != m.peers.list {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return "the cluster is being founded"
	}
	return "founding takes every listed peer, with the same list; waiting for " + strings.Join(missing, ", ")
}

func (m *Machine) logChanges(next roster) {
	log := m.config.Logger
	if m.roster.Cluster == 0 {
		log.Info("in the cluster", "members", len(next.Members))
		return
	}
	for _, member := range next.Members {
		switch was := m.roster.named(member.Name); {
		case was.Name == "":
			log.Info("member added", "member", member.Name, "address", member.Address)
		case member.Voter && !was.Voter:
			log.Info("member now votes", "member", member.Name)
		case member.ID == 0 && was.ID != 0:
			log.Warn("member has a new data directory, and must join again", "member", member.Name)
		}
	}
	for _, was := range m.roster.Members {
		if next.index(was.Name) < 0 {
			log.Info("member removed", "member", was.Name)
		}
	}
	if next.Pin != m.roster.Pin {
		log.Info("pin changed", "from", m.roster.Pin, "to", next.Pin)
	}
}

func (m *Machine) logDisagreements(earlier map[string]note) {
	own := m.seat.Profile().Rule
	for name, n := range m.peers.notes {
		if was, known := earlier[name]; name != m.config.Name && (!known || was.Rule != n.Rule) {
			tenure.CompareRules(m.config.Logger, name, n.Rule, own)
		}
	}
}

func (m *Machine) logDisk(was, is string) {
	switch {
	case is != "" && is != was:
		m.config.Logger.Warn("this member cannot vote", "cause", is)
	case is == "" && was != "":
		m.config.Logger.Info("the disk works again")
	}
}
