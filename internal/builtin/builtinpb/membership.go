package builtinpb

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/caucus/caucus/internal/mesh/route"
)

// Named returns the member with a name, or nil.
func (m *Membership) Named(name string) *Member {
	return m.find(func(member *Member) bool { return member.GetName() == name })
}

// WithID returns the member whose data directory has an ID, or nil.
func (m *Membership) WithID(id uint64) *Member {
	return m.find(func(member *Member) bool { return member.GetId() == id && id != 0 })
}

func (m *Membership) find(matches func(*Member) bool) *Member {
	if i := slices.IndexFunc(m.GetMembers(), matches); i >= 0 {
		return m.Members[i]
	}
	return nil
}

// VoterNames lists the members that vote.
func (m *Membership) VoterNames() (names []string) {
	for _, member := range m.GetMembers() {
		if member.Voter {
			names = append(names, member.Name)
		}
	}
	return names
}

// HasMajority reports whether more than half of the voters count.
func (m *Membership) HasMajority(counts func(*Member) bool) bool {
	balance := 0
	for _, member := range m.GetMembers() {
		switch {
		case !member.Voter:
		case counts(member):
			balance++
		default:
			balance--
		}
	}
	return balance > 0
}

// ElectorateOf describes a voter's place in this version, or returns nil if id is no voter's.
func (m *Membership) ElectorateOf(id uint64) *Electorate {
	if !m.WithID(id).GetVoter() {
		return nil
	}
	return &Electorate{Version: m.Version, Voters: uint32(len(m.VoterNames())), Voter: id}
}

// With returns the next version, with one member added or replaced.
func (m *Membership) With(member *Member) *Membership {
	next := m.next()
	if i := slices.Index(m.Members, m.Named(member.Name)); i >= 0 {
		next.Members[i] = member
	} else {
		next.Members = append(next.Members, member)
	}
	return next
}

// Without returns the next version, with one member removed.
func (m *Membership) Without(name string) *Membership {
	next := m.next()
	next.Members = slices.DeleteFunc(next.Members, func(member *Member) bool { return member.Name == name })
	return next
}

func (m *Membership) next() *Membership {
	return &Membership{Cluster: m.Cluster, Founded: m.Founded, Replaces: m.Replaces, Version: m.Version + 1, Members: slices.Clone(m.Members)}
}

// Supersedes reports whether m is another cluster than other, and was founded to take its place.
func (m *Membership) Supersedes(other *Membership) bool {
	return m.Cluster != other.Cluster && !slices.Contains(other.Replaces, m.Cluster) &&
		(slices.Contains(m.Replaces, other.Cluster) || m.Founded > other.Founded)
}

// Few reports whether the members are few enough for all of them to be eager at once. What each of
// many sends to all costs the square of their number, and could keep a cluster from ever coming up.
func (m *Membership) Few() bool { return len(m.GetMembers()) <= 9 }

// Reach says how to send what every member may be sending to every other.
func (m *Membership) Reach() route.Reach {
	if m.Few() {
		return route.Flood
	}
	return route.Shortest
}

// Allowance is what a wait adds for a cluster that has many members to get through.
func (m *Membership) Allowance(perMember time.Duration) time.Duration {
	if m.Few() {
		return 0
	}
	return time.Duration(len(m.Members)) * perMember
}

// ConfState lists the members as Raft does.
func (m *Membership) ConfState() *raftpb.ConfState {
	state := &raftpb.ConfState{AutoLeave: new(false)}
	for _, member := range m.GetMembers() {
		if member.Voter {
			state.Voters = append(state.Voters, member.Id)
		} else if member.Id != 0 {
			state.Learners = append(state.Learners, member.Id)
		}
	}
	return state
}

// ChangeTo returns the one change to Raft's members that the next version makes, or nil.
func (m *Membership) ChangeTo(next *Membership) *raftpb.ConfChange {
	for _, member := range m.Members {
		if member.Id != 0 && next.WithID(member.Id) == nil {
			return &raftpb.ConfChange{Type: raftpb.ConfChangeRemoveNode.Enum(), NodeId: new(member.Id)}
		}
	}
	for _, member := range next.Members {
		switch was := m.WithID(member.Id); {
		case member.Voter && !was.GetVoter():
			return &raftpb.ConfChange{Type: raftpb.ConfChangeAddNode.Enum(), NodeId: new(member.Id)}
		case member.Id != was.GetId():
			return &raftpb.ConfChange{Type: raftpb.ConfChangeAddLearnerNode.Enum(), NodeId: new(member.Id)}
		}
	}
	return nil
}

// Check refuses a membership that no cluster could have.
func (m *Membership) Check() error {
	if m.GetCluster() == 0 || len(m.Members) > route.MaxNodes || slices.Contains(m.Members, nil) || len(m.VoterNames()) == 0 {
		return errors.New("the membership has no cluster, no voter or too many members")
	}
	for _, member := range m.Members {
		unique := m.Named(member.Name) == member && (member.Id == 0 || m.WithID(member.Id) == member)
		if !unique || member.Name == "" || member.Voter && member.Id == 0 || raft.IsLocalMsgTarget(member.Id) {
			return fmt.Errorf("the member %.80q is malformed", member.Name)
		}
	}
	return nil
}
