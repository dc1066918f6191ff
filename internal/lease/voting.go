package lease

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/route"
)

// ballot is the latest vote request that this member could grant.
type ballot struct {
	claim
	round  clock.Time
	length time.Duration
	// Until then, or until it concedes, the candidate may be winning. To campaign, or to help
	// another to, would raise the term and depose it as soon as it had won.
	backedUntil clock.Time
}

func (m *Machine) backing() bool {
	b := &m.ballot
	return b.Term == m.journal.term() && m.following.renewal.Term < b.Term && !m.horizons.released(b.claim) && !m.due(b.backedUntil)
}

func (m *Machine) considerCandidate(from sender, request *raftMessage) {
	if m.reign != nil {
		m.reign.hurry(m.now) // that member hears no renewals
	} else if m.following.suspects(m.now) {
		// Raft ignores candidates while it has a leader, and any late message gives it one again.
		_ = m.raft.ForgetLeader() // it never fails
	}
	msg := request.Raft
	if msg.GetType() == pb.MsgPreVote {
		c := &m.campaign
		if c.failing(m.now) && msg.GetTerm() > c.term {
			// This member and its voters would hold the rival back until it tried again too, and the vote
			// would split.
			m.startRaft(m.roster)
			m.concede()
		}
		if !m.backing() && c.term == 0 {
			m.step(msg)
		}
		return
	}
	c := claim{msg.GetTerm(), from.id}
	if c.Term == m.campaign.term {
		m.meetRival(from.id)
	}
	if m.mayVoteFor(c) {
		m.journal.allow(request.Length) // so that the ceiling goes to disk with the vote
		if m.ballot.claim != c {
			m.ballot = ballot{claim: c}
		}
		m.ballot.round, m.ballot.length = request.Round, request.Length
	}
	m.step(msg)
	if m.ballot.claim == c && m.journal.hard.GetVote() == from.id && m.ballot.backedUntil == 0 {
		m.ballot.backedUntil = m.now.Add(max(request.Length, 2*m.turnLength()) + m.upTo(m.turnLength()))
	}
}

func (m *Machine) mayVoteFor(c claim) bool {
	voted := m.journal.hard.GetVote()
	return c.Term > m.journal.term() || c.Term == m.journal.term() && (voted == raft.None || voted == c.Holder)
}

// castVote sends a vote that is safe on disk.
func (m *Machine) castVote(msg *pb.Message) {
	vote, c := &raftMessage{Raft: msg}, claim{msg.GetTerm(), msg.GetTo()}
	switch {
	case msg.GetReject():
	case msg.GetType() == pb.MsgPreVoteResp:
		m.yieldTo(c.Holder)
	default:
		vote.Horizons = m.horizons.tell(m.now, c)
		// Once this member is in a later term, it may have told that term's candidate its horizons.
		if m.ballot.claim == c && c.Term == m.journal.term() {
			vote.Round, vote.Length = m.ballot.round, m.promise(c, m.ballot.round, m.ballot.length)
		}
	}
	m.sendRaft(vote, route.Flood)
}

// yieldTo leaves a member whose pre-vote this one has granted the time to ask for real. It does so
// only once, or a candidate that cannot hear its votes would hold everyone back for ever.
func (m *Machine) yieldTo(id uint64) {
	if c := &m.campaign; !slices.Contains(c.yieldedTo, id) {
		c.yieldedTo = append(c.yieldedTo, id)
		m.standBack()
	}
}

func (m *Machine) standBack() {
	c, turn := &m.campaign, m.turnLength()
	c.notBefore = max(c.notBefore, max(m.now, m.patientUntil()).Add(2*turn+m.upTo(turn)))
}
