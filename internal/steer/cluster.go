// Package steer keeps an etcd cluster's own leader well placed, going by the round trips that its
// members publish as metrics.
//
// [Etcd] does all the I/O. [Controller] makes every decision, from snapshots and a clock. [Run] joins them.
package steer

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Cluster is what steering needs of etcd.
type Cluster interface {
	Observe(ctx context.Context) (Snapshot, error)
	// MoveLeader asks from, the leader in the last snapshot, to hand over, and waits until it has.
	MoveLeader(ctx context.Context, from, to ID) error
}

// ID is a member's number in etcd.
type ID uint64

// String spells the number as etcd's logs and metrics do.
func (id ID) String() string { return fmt.Sprintf("%x", uint64(id)) }

// Snapshot is the cluster at one check. Its leader is a member, and has a status and links.
type Snapshot struct {
	Members []Member
	Leader  ID
}

// Member is what the cluster says of one member, and what that says of itself.
type Member struct {
	ID      ID
	Name    string // unique, and safe to print
	Learner bool
	Status  *Status     // nil if it did not answer
	Links   map[ID]Link // its own view of its peers; nil if it did not answer
}

// Status is a member's place in Raft.
type Status struct {
	Leader             ID
	Term               uint64
	Committed, Applied uint64
	Alarmed            bool
}

// Link is one member's view of a peer. Its figures are totals since the member started.
type Link struct {
	// Active says that the two are connected. Samples cannot: etcd repeats a dead peer's last figure.
	Active bool
	Totals
	// Steady says that no sample is far from the rest, so their mean may stand for the present.
	Steady bool
}

// Totals add up samples of a round trip.
type Totals struct {
	Sum   time.Duration
	Count uint64
	// Blanks counts the samples of zero that etcd records until a peer has first answered.
	Blanks uint64
}

// mean is 0 if nothing was measured.
func (t Totals) mean() time.Duration {
	if t.Count <= t.Blanks {
		return t.Sum
	}
	return t.Sum / time.Duration(t.Count-t.Blanks)
}

func (t Totals) since(earlier Totals) Totals {
	return Totals{t.Sum - earlier.Sum, t.Count - earlier.Count, t.Blanks - earlier.Blanks}
}

func (s Snapshot) leader() Member {
	return s.Members[slices.IndexFunc(s.Members, func(m Member) bool { return m.ID == s.Leader })]
}

func (s Snapshot) named(name string) (Member, bool) {
	if i := slices.IndexFunc(s.Members, func(m Member) bool { return m.Name == name }); i >= 0 {
		return s.Members[i], true
	}
	return Member{}, false
}

// voters returns the members that count towards a quorum and are connected to the leader, and how
// many are not. Whether we can reach them does not matter: the leader's writes do not go through us.
func (s Snapshot) voters() (present []Member, absent int) {
	leader := s.leader()
	for _, m := range s.Members {
		switch {
		case m.Learner:
		case m.ID == leader.ID || leader.Links[m.ID].Active:
			present = append(present, m)
		default:
			absent++
		}
	}
	return present, absent
}

// unfit says why a member must not be handed the lead, or "" if it may be. It must have applied the
// log up to due, since a leader that lags blocks writes while it catches up.
func (s Snapshot) unfit(m Member, due uint64) string {
	leader := s.leader()
	switch {
	case m.ID == leader.ID:
		return ""
	case m.Learner:
		return "learner"
	case m.Status == nil:
		return "does not answer"
	case m.Status.Leader != leader.ID || m.Status.Term != leader.Status.Term:
		return "does not follow the leader"
	case m.Status.Alarmed:
		return "reports an alarm"
	case m.Status.Applied < due:
		return fmt.Sprintf("lags in the log by %d", due-m.Status.Applied)
	}
	voters, _ := s.voters()
	for _, peer := range voters {
		// Raft does not relay, so a leader with a dead link would strand the member at its far end.
		if peer.ID != m.ID && (!m.Links[peer.ID].Active || peer.Links != nil && !peer.Links[m.ID].Active) {
			return "has no link to " + peer.Name
		}
	}
	return ""
}
