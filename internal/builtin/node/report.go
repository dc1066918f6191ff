package node

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
)

// SetDirectoryTrouble records what is wrong with the data directory, or "".
func (n *Node) SetDirectoryTrouble(trouble string) { n.directoryTrouble = trouble }

// SetPortTrouble says why the member cannot listen on its port yet, or "" once it can.
func (n *Node) SetPortTrouble(now clock.Time, trouble string) {
	if n.portTrouble != "" && n.founder != nil {
		n.founder.ListenAgain(now)
	}
	n.portTrouble = trouble
}

// noteTrouble tells the other members, through the mesh, what an operator should know of this one.
func (n *Node) noteTrouble(now clock.Time) {
	trouble := cmp.Or(n.directoryTrouble, n.member.Log().Trouble(now))
	if trouble == "" && n.member.Log().Forgotten() {
		trouble = "its data directory is older than it was; stop it, move the directory away, and start it again"
	}
	// Until the log has replaced its old directory, the others would take this member for a voter.
	note := trouble
	if note == "" && n.membership.Named(n.config.Name).GetVoter() && n.membership.WithID(n.config.ID) == nil {
		note = "its data directory is new, so it has no vote until it is admitted again"
	}
	if note != n.note {
		n.note = note
		n.memberHost.SetNote([]byte(election.Clip(note)))
	}
	if trouble == n.trouble {
		return
	}
	if n.trouble = trouble; trouble != "" {
		n.config.Logger.Error("this member is in trouble", "cause", trouble)
	} else {
		n.config.Logger.Info("this member's trouble is over")
	}
}

// Snapshot returns the node's account of its cluster. It holds until the next call of the node.
func (n *Node) Snapshot(now clock.Time) election.Snapshot {
	s := election.Snapshot{Connected: n.requester.Connected() && n.failure == nil, StopTime: n.config.StopTime}
	s.Lease, s.RideOut = n.requester.Timing(now)
	s.Silent, s.CaughtUp = func(election.SessionID) bool { return false }, s.Connected && n.member == nil
	if n.member != nil && n.member.Log().State() != nil && n.running() {
		const closeEnough = 256 // entries
		log := n.member.Log()
		s.Table, s.Silent = log.State().Table, n.member.Silent
		s.LeadsLog = log.Leader() == n.config.ID
		s.CaughtUp = s.Connected && log.State().Membership.WithID(n.config.ID).GetVoter() && n.trouble == "" &&
			log.Leader() != 0 && s.Table.Index+closeEnough >= log.Commit()
	}
	for _, member := range n.membership.GetMembers() {
		s.Members = append(s.Members, n.describe(now, member.Name, member.Voter))
	}
	if n.membership == nil && n.view != nil {
		for _, name := range n.view.Names {
			s.Members = append(s.Members, n.describe(now, name, false))
		}
	}
	s.Waiting = n.waiting(now, s)
	return s
}

func (n *Node) describe(now clock.Time, name string, voter bool) election.Member {
	member := election.Member{Name: name, Address: n.addresses[name], Joining: !voter, Reachable: n.reachable(name)}
	if n.member == nil {
		const lately = 2 * time.Second // a client with no majority asks more often than this
		at := n.grantAt[name]
		member.Reachable = at != 0 && at >= n.answeredSince() && (n.requester.Connected() || now.Sub(at) < lately)
	} else if member.Reachable {
		member.Trouble = string(n.view.Notes[slices.Index(n.view.Names, name)])
	}
	return member
}

// waiting says what keeps this node from taking part, or "".
func (n *Node) waiting(now clock.Time, s election.Snapshot) string {
	inSession := s.Connected && n.Participant.Session() != 0
	switch {
	case n.failure != nil:
		return n.failure.Error()
	case n.quarantineEnds != 0:
		return "this member waits out the promises of an earlier release before it converts its data directory"
	case n.portTrouble != "":
		return n.portTrouble
	case n.founder != nil:
		return n.founder.Waiting(now, n.reachable)
	case n.membership == nil && n.member == nil && len(n.met) == 0:
		return "no member has answered yet; check --join, and that UDP passes both ways"
	case n.membership == nil:
		return "the cluster has not been founded yet"
	case n.member != nil && n.membership.Named(n.config.Name) == nil:
		return n.notAMember()
	case inSession && s.CaughtUp:
		return ""
	}
	var missing []string
	for _, member := range s.Members {
		wiped := member.Name == n.config.Name && n.member != nil && n.membership.WithID(n.config.ID) == nil
		if !member.Joining && (!member.Reachable || member.Trouble != "" || wiped) {
			missing = append(missing, member.Name)
		}
	}
	voters := len(n.membership.VoterNames())
	if n.member == nil && len(missing) == voters {
		return "no member answers; check that they run, and this host's links to " + strings.Join(missing, ", ")
	}
	// An idle session is patient, so the mesh and the log miss a majority some seconds before it does.
	if 2*len(missing) >= voters {
		return fmt.Sprintf("only %d of %d members can vote, and it takes %d; waiting for %s", voters-len(missing), voters, voters/2+1, strings.Join(missing, ", "))
	}
	if inSession {
		return ""
	}
	const firstSession = 5 * time.Second // a healthy cluster opens one well within this
	if !s.Connected && now.Sub(n.learnedAt) > firstSession {
		return "no majority of the voters answers; if most have lost their data directories, see 'caucus recover'"
	}
	return "the members are electing the leader of their log"
}

// LeadsLog reports whether this node is a member that believes it leads the log.
func (n *Node) LeadsLog() bool { return n.member != nil && n.member.Log().Leader() == n.config.ID }
