package lease

import (
	"io"
	"log"
	"math"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/caucus/caucus/internal/mesh/route"
)

// startRaft builds a RawNode from the journal. It starts as a follower, which is also the only way
// to make a Raft leader step down on demand.
func (m *Machine) startRaft(r roster) {
	m.setRoster(r)
	m.journal.dropLocal(m.config.ID)
	m.role = raft.StateFollower
	m.raft = must(raft.NewRawNode(&raft.Config{
		ID: m.config.ID, Storage: m.journal.log, Applied: m.journal.applied, AsyncStorageWrites: true,
		PreVote: true, CheckQuorum: true, StepDownOnRemoval: true, DisableProposalForwarding: true,
		// Renewals do all the timing. A tick only makes the leader resend to members that lag.
		HeartbeatTick: 1, ElectionTick: math.MaxInt32 / 2,
		MaxSizePerMsg: 16 << 10, MaxInflightMsgs: 16,
		Logger: &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
	}))
}

func (m *Machine) receiveRaft(from sender, msg *raftMessage) {
	// Answers would only pile up behind a stalled disk.
	if m.journal.stalled(m.now) || msg.Raft.GetFrom() != from.id {
		return
	}
	switch msg.Raft.GetType() {
	case pb.MsgPreVote, pb.MsgVote:
		m.considerCandidate(from, msg)
	case pb.MsgPreVoteResp, pb.MsgVoteResp:
		m.countVote(from, msg)
	case pb.MsgHeartbeat:
		// Raft panics at a commit index beyond its log, which a directory put back from a backup has.
		if msg.Raft.GetCommit() <= m.journal.lastIndex() {
			m.step(msg.Raft)
		}
	case pb.MsgApp, pb.MsgAppResp, pb.MsgHeartbeatResp, pb.MsgSnap:
		m.step(msg.Raft)
	default:
		// A handover is a release. MsgTimeoutNow, which could come late and depose a healthy leader,
		// never crosses the network.
	}
}

func (m *Machine) step(msg *pb.Message) {
	_ = m.raft.Step(msg) // it refuses only answers from those who are no longer members
	m.pump()
}

// stepFrom gives Raft a message that one of ours stands for.
func (m *Machine) stepFrom(from, term uint64, kind pb.MessageType) {
	m.step(&pb.Message{Type: &kind, From: &from, To: new(m.config.ID), Term: &term})
}

// pump carries out all that Raft wants done.
func (m *Machine) pump() {
	for {
		switch {
		case m.raft.HasReady():
			m.carryOut(m.raft.Ready())
			m.followRole()
		case len(m.journal.cleared) > 0:
			msg := m.journal.cleared[0]
			m.journal.cleared = m.journal.cleared[1:]
			m.deliver(msg)
		default:
			return
		}
	}
}

func (m *Machine) carryOut(ready raft.Ready) {
	if ready.SoftState != nil {
		m.role = ready.RaftState
	}
	for _, msg := range ready.Messages {
		if msg.GetType() == pb.MsgStorageAppend {
			m.journal.record(msg)
			if snapshot := msg.GetSnapshot(); snapshot != nil {
				m.setRoster(must(decodeRoster(snapshot.GetData())))
			}
		}
	}
	for _, msg := range ready.Messages {
		switch msg.GetType() {
		case pb.MsgStorageAppend:
		case pb.MsgStorageApply:
			m.apply(msg)
		case pb.MsgVote:
			// A candidate that won before its term was on disk could crash and win that term again,
			// and two Terms would share a token.
			m.journal.hold(msg)
		default:
			m.deliver(msg)
		}
	}
}

func (m *Machine) apply(msg *pb.Message) {
	entries := msg.GetEntries()
	for _, entry := range entries {
		next, change, err := decodeEntry(entry)
		insist(err)
		if change != nil {
			m.raft.ApplyConfChange(change)
		}
		if next != nil {
			m.setRoster(*next)
		}
	}
	for _, response := range msg.GetResponses() {
		m.deliver(response)
	}
	m.journal.compact(entries[len(entries)-1], m.roster)
	m.reviewSoon()
}

func (m *Machine) deliver(msg *pb.Message) {
	if msg.GetTo() == m.config.ID {
		_ = m.raft.Step(msg) // as in step
		return
	}
	switch msg.GetType() {
	case pb.MsgPreVote, pb.MsgVote:
		m.requestVote(msg)
	case pb.MsgPreVoteResp, pb.MsgVoteResp:
		m.castVote(msg)
	case pb.MsgSnap:
		m.sendRaft(&raftMessage{Raft: msg}, route.Shortest)
		// If it is lost, the next heartbeat's answer makes Raft send another.
		m.raft.ReportSnapshot(msg.GetTo(), raft.SnapshotFinish)
	default:
		m.sendRaft(&raftMessage{Raft: msg}, route.Shortest)
	}
}

func (m *Machine) sendRaft(msg *raftMessage, reach route.Reach) {
	to := msg.Raft.GetTo()
	name := m.roster.withID(to).Name
	if name == "" {
		name = m.peers.nameOf(to)
	}
	if name != "" {
		m.send(sender{name, to}, msg, reach)
	}
}

// followRole keeps the campaign and the reign in step with Raft's role.
func (m *Machine) followRole() {
	term := m.journal.term()
	if m.reign != nil && (m.role != raft.StateLeader || m.reign.term != term) {
		m.endReign()
	}
	if m.role == raft.StateLeader && m.reign == nil {
		m.beginReign(term)
	}
	if c := &m.campaign; c.term != 0 && (m.role != raft.StateCandidate || c.term != term) {
		m.concede()
	}
	if m.role == raft.StateCandidate && m.campaign.term == 0 {
		m.beginCandidacy(term)
	}
}

// propose logs a new roster. The caller has checked mayPropose.
func (m *Machine) propose(next roster) {
	next.Version++
	// A dropped proposal is made again, by the next review or the operator's next try.
	if change := m.roster.changeTo(next); change != nil {
		change.Context = toJSON(next)
		_ = m.raft.ProposeConfChange(change)
	} else {
		_ = m.raft.Propose(toJSON(next))
	}
	m.pump()
}

func (m *Machine) setRoster(next roster) {
	if m.roster.changeTo(next) != nil && m.reign != nil {
		m.reign.settledAt = m.reign.deadline
	}
	m.logChanges(next)
	m.roster = next
	m.peers.stale = true
}
