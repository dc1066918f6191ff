// Package raftlog runs etcd's Raft for one member, with asynchronous writes, and applies what it
// commits to the [state.State]. No lease waits for it. It does no I/O and reads no clock.
package raftlog

import (
	"cmp"
	"io"
	"log"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/state"
	"github.com/caucus/caucus/internal/builtin/transport"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	"github.com/caucus/caucus/internal/mesh/route"
)

const (
	// The leader sends a heartbeat each tick. Its death ends no term, so there is no hurry to notice it.
	tickEvery     = 200 * time.Millisecond
	tickPerMember = 10 * time.Millisecond
	electionTicks = 5
	// earlyTick lets a tick ride on another wake-up, rather than cause one of its own.
	earlyTick = 50 * time.Millisecond
	// maxUncommitted bounds what a leader with no majority holds in memory.
	maxUncommitted = 16 << 20
)

// Host is the member around a log. No method calls the log back.
type Host interface {
	// SendTo sends to the member with a data directory's ID.
	SendTo(id uint64, message *wire.Message, reach route.Reach)
	// Reaches reports whether a path to that member works both ways.
	Reaches(id uint64) bool
	// Save starts a write, and in time calls [Log.Saved]. One is under way at most.
	Save(*wire.Record)
	// Restored follows each replacement of the state, which the disk then holds.
	Restored(now clock.Time, restored *state.State)
	// Applied follows each entry.
	Applied(now clock.Time, change *wire.Change)
	// RevocationSaved follows [Log.SaveRevocation].
	RevocationSaved(now clock.Time, id election.SessionID)
	// Unlogged lists the revocations that the disk must keep through a compaction.
	Unlogged() []election.SessionID
}

// Log is one member's Raft node.
type Log struct {
	id   uint64
	host Host

	raft    *raft.RawNode
	storage *storage
	state   *state.State // nil until the member has a snapshot
	soft    raft.SoftState
	tickAt  clock.Time
	last    uint64 // the index of the last entry that Raft has handed over

	proposals     []*raftpb.Entry // since the last Tick
	proposedBytes int
	committed     []committedBatch
	writer
	transfers
}

// committedBatch is entries that wait to be applied.
type committedBatch struct {
	entries   []*wire.Entry
	changes   []*wire.Change
	binding   uint64 // the index of the last that binds the voters, or 0
	responses []*raftpb.Message
}

// New restores a log from its disk. It has told its host nothing until [Log.Start].
// The log is not compacted before it has minLog bytes, or a default if that is 0.
func New(id uint64, stored *wire.Record, minLog int, host Host) (*Log, error) {
	l := &Log{id: id, host: host}
	l.minLog = cmp.Or(minLog, defaultMinLog)
	l.sending = map[uint64]clock.Time{}
	return l, l.load(stored)
}

// Start tells the host of the state on the disk, with every committed entry applied. So a voter
// regains all that it has ever answered from before it answers again.
func (l *Log) Start(now clock.Time) {
	var applied uint64
	if l.state != nil {
		applied = l.state.Table.Index
		l.host.Restored(now, l.state)
	}
	l.raft = must(raft.NewRawNode(&raft.Config{
		ID: l.id, Storage: l.storage, Applied: applied, AsyncStorageWrites: true,
		ElectionTick: electionTicks, HeartbeatTick: 1, PreVote: true, CheckQuorum: true, StepDownOnRemoval: true,
		MaxSizePerMsg: transport.MaxMessage, MaxInflightMsgs: 16, MaxUncommittedEntriesSize: maxUncommitted,
		MaxCommittedSizePerReady: 1 << 20, Logger: &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
	}))
	l.tickAt = now.Add(tickEvery)
}

// State returns the applied state, or nil if the member has not joined.
func (l *Log) State() *state.State { return l.state }

// Membership returns the applied one, or nil.
func (l *Log) Membership() *wire.Membership {
	if l.state == nil {
		return nil
	}
	return l.state.Membership
}

// Leader returns the ID of the log's leader, or 0 if none is known.
func (l *Log) Leader() uint64 { return l.soft.Lead }

// Leading reports whether this member leads, and has applied all that earlier leaders committed.
func (l *Log) Leading(now clock.Time) bool {
	return l.soft.RaftState == raft.StateLeader && l.state.Term == l.hard.GetTerm() && l.Trouble(now) == ""
}

// LastIndex returns the index of the last entry, committed or not.
func (l *Log) LastIndex() uint64 { return l.last }

// Commit returns the index of the last entry known to be committed.
func (l *Log) Commit() uint64 { return l.hard.GetCommit() }

// Propose offers a change to the leader. It may be lost, so the caller repeats it until it applies.
func (l *Log) Propose(now clock.Time, change *wire.Change) {
	if l.Trouble(now) != "" {
		return
	}
	data := must(proto.Marshal(change))
	if change.Membership != nil {
		if conf := l.state.Membership.ChangeTo(change.Membership); conf != nil {
			conf.Context = data
			l.flushProposals()
			_ = l.raft.ProposeConfChange(conf)
			return
		}
	}
	if l.proposedBytes+len(data) > transport.MaxMessage {
		l.flushProposals()
	}
	l.proposals, l.proposedBytes = append(l.proposals, &raftpb.Entry{Data: data}), l.proposedBytes+len(data)
}

// flushProposals hands Raft the proposals together, because it sends each follower a message for each call.
func (l *Log) flushProposals() {
	if len(l.proposals) > 0 {
		_ = l.raft.Step(&raftpb.Message{Type: raftpb.MsgProp.Enum(), From: new(l.id), Entries: l.proposals})
		l.proposals, l.proposedBytes = nil, 0
	}
}

// Campaign starts an election now, rather than at the time-out. Its pre-vote disturbs no leader.
func (l *Log) Campaign(now clock.Time) {
	if l.soft.Lead == raft.None && l.soft.RaftState != raft.StateCandidate && l.Trouble(now) == "" {
		_ = l.raft.Campaign()
	}
}

// ForgetLeader lets this member vote at once, when it has proof that the leader is gone.
func (l *Log) ForgetLeader() { _ = l.raft.ForgetLeader() }

// HandOver asks the voter with the longest log, among those that may, to lead instead.
func (l *Log) HandOver(may func(id uint64) bool) {
	status := l.raft.Status()
	var best uint64
	for _, member := range l.state.Membership.Members {
		if member.Voter && member.Id != l.id && may(member.Id) && (best == 0 || status.Progress[member.Id].Match > status.Progress[best].Match) {
			best = member.Id
		}
	}
	if best != 0 && status.RaftState == raft.StateLeader && status.LeadTransferee == raft.None {
		l.raft.TransferLeader(best)
	}
}

// Step takes in another member's Raft message, and returns the sender's ID.
func (l *Log) Step(now clock.Time, encoded []byte) (from uint64) {
	msg := new(raftpb.Message)
	// A member whose disk has stalled drops out, so that nothing piles up behind the write, and so
	// that the others replace it if it leads. A message for another ID is for a disk that was wiped.
	if proto.Unmarshal(encoded, msg) != nil || msg.GetTo() != l.id || raft.IsLocalMsgTarget(msg.GetFrom()) || l.Trouble(now) != "" {
		return 0
	}
	switch {
	case msg.GetType() == raftpb.MsgHeartbeat && msg.GetCommit() > l.last:
		// Raft panics at a commit index beyond its log, which a directory put back from a backup has.
		l.forgotten = true
	case msg.GetType() == raftpb.MsgSnap && msg.GetSnapshot().GetMetadata().GetIndex() > l.Commit():
		l.fetch(now, msg)
	default:
		if kind := msg.GetType(); (kind == raftpb.MsgPreVote || kind == raftpb.MsgVote) && l.leftAlone(msg.GetFrom()) {
			// It has yet to learn that this member is removed, and cannot without this vote. It has every
			// committed entry, so whatever more this log holds is no reason to refuse.
			msg.LogTerm = msg.Term
		}
		l.forgotten = l.forgotten && msg.GetType() != raftpb.MsgHeartbeat
		_ = l.raft.Step(msg) // it refuses only local messages, and answers from former members
	}
	return msg.GetFrom()
}

// leftAlone reports whether this member's removal has left that one as the only voter.
func (l *Log) leftAlone(id uint64) bool {
	m := l.Membership()
	return m.WithID(l.id) == nil && m.WithID(id).GetVoter() && len(m.VoterNames()) == 1
}

// Tick does what is due, and returns when more will be. Call it after every other call.
func (l *Log) Tick(now clock.Time) (wake clock.Time) {
	if now.Add(earlyTick) >= l.tickAt {
		// A pause of the whole process is not the disk's fault.
		l.startedAt = min(now, l.startedAt.Add(max(0, now.Sub(l.tickAt))))
		l.tickAt = max(l.tickAt, now).Add(max(tickEvery, l.Membership().Allowance(tickPerMember)))
		if l.Trouble(now) == "" {
			l.raft.Tick()
		}
		l.expireTransfers(now)
	}
	for l.flushProposals(); l.applyCommitted(now) || l.raft.HasReady(); {
		if l.raft.HasReady() {
			l.carryOut(now, l.raft.Ready())
		}
	}
	return min(l.tickAt, l.write(now), l.continueFetch(now))
}

func (l *Log) carryOut(now clock.Time, ready raft.Ready) {
	if ready.SoftState != nil {
		l.soft = *ready.SoftState
	}
	for _, msg := range ready.Messages {
		switch msg.GetType() {
		case raftpb.MsgStorageAppend:
			l.enqueue(now, msg)
		case raftpb.MsgStorageApply:
			l.committed = append(l.committed, decodeBatch(msg))
		default:
			l.deliver(now, msg)
		}
	}
}

func decodeBatch(msg *raftpb.Message) committedBatch {
	batch := committedBatch{entries: storedEntries(msg.GetEntries()), responses: msg.GetResponses()}
	for _, entry := range batch.entries {
		change := must(state.Decode(entry)) // only members propose, and they share this format
		if batch.changes = append(batch.changes, change); state.BindsVoters(change) {
			batch.binding = entry.Index
		}
	}
	return batch
}

// applyCommitted applies the next batch if it may, and reports whether it did.
func (l *Log) applyCommitted(now clock.Time) bool {
	if len(l.committed) == 0 {
		return false
	}
	batch := l.committed[0]
	if batch.binding > l.synced.GetCommit() {
		l.urgent = l.urgent || batch.binding > l.writing.record.GetHardState().GetCommit()
		return false
	}
	l.committed[0], l.committed = committedBatch{}, l.committed[1:]
	for i, entry := range batch.entries {
		if entry.Index <= l.state.Table.Index {
			continue // a snapshot has overtaken it
		}
		if conf := l.state.Apply(entry, batch.changes[i]); conf != nil && entry.Index > l.incoming {
			l.raft.ApplyConfChange(conf)
		}
		l.host.Applied(now, batch.changes[i])
	}
	for _, response := range batch.responses {
		l.deliver(now, response)
	}
	return true
}

func (l *Log) deliver(now clock.Time, msg *raftpb.Message) {
	if msg.GetTo() == l.id {
		_ = l.raft.Step(msg) // as in Step
		return
	}
	// Votes are flooded, so they also cross one-way links, which entries do not. A member that asked
	// over those would win again and again, and commit nothing.
	if msg.GetType() == raftpb.MsgPreVote && !l.host.Reaches(msg.GetTo()) {
		return
	}
	reach := route.Shortest
	switch msg.GetType() {
	case raftpb.MsgSnap:
		l.sending[msg.GetTo()] = now
	case raftpb.MsgPreVote, raftpb.MsgPreVoteResp, raftpb.MsgVote, raftpb.MsgVoteResp, raftpb.MsgTimeoutNow:
		reach = l.Membership().Reach() // an election often follows a cut that routing has yet to notice
	}
	l.host.SendTo(msg.GetTo(), &wire.Message{Kind: &wire.Message_Raft{Raft: must(proto.Marshal(msg))}}, reach)
}

// must is for errors that only a bug can cause.
func must[T any](value T, err error) T {
	insist(err)
	return value
}

func insist(err error) {
	if err != nil {
		panic("caucus: the log is inconsistent: " + err.Error())
	}
}
