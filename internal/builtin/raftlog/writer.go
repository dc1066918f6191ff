package raftlog

import (
	"math"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/state"
	"github.com/caucus/caucus/internal/builtin/store"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
)

const (
	// A write that takes longer than stalledAfter takes the member out of the log until it ends.
	stalledAfter = 2 * time.Second
	retryWrite   = 500 * time.Millisecond
	// The log is compacted once it outweighs the last snapshot, so that the disk's work stays in
	// proportion to the entries. A floor spares a small table from being rewritten all the time.
	defaultMinLog = 1 << 20
	entryOverhead = 100 // a guess at what an entry costs beyond its data
)

// writer gathers what Raft and the voter want on the disk into one write at a time.
type writer struct {
	hard, synced *wire.HardState // the latest, and the latest on the disk

	next, writing write
	urgent        bool // next must not wait for more
	startedAt     clock.Time
	failure       error
	retryAt       clock.Time // 0 unless a failed write waits to be tried again

	incoming             uint64 // the index of the last snapshot that Raft has accepted
	compactedAt          uint64
	minLog               int
	logged, snapshotSize int
	forgotten            bool // the leader counts on entries that the disk no longer has
}

// write is a record, and what waits for it.
type write struct {
	record    *wire.Record
	restored  *state.State // if the record's snapshot is to replace the state
	responses []*raftpb.Message
	revoked   []election.SessionID
}

// Trouble says what keeps this member's disk from serving the log, or "".
func (l *Log) Trouble(now clock.Time) string {
	switch {
	case l.failure != nil:
		return "its disk fails: " + l.failure.Error()
	case l.writing.record != nil && min(now, l.tickAt).Sub(l.startedAt) >= stalledAfter:
		return "its disk is stalled"
	}
	return ""
}

// Forgotten reports whether the disk lacks entries that it once acknowledged.
func (l *Log) Forgotten() bool { return l.forgotten }

func (l *Log) add(record *wire.Record) {
	if l.next.record == nil {
		l.next.record = &wire.Record{}
	}
	store.Fold(l.next.record, record)
}

// enqueue takes what Raft wants stored. A bare change of the commit index needs no write of its own,
// and its responses wait only for the writes before it.
func (l *Log) enqueue(now clock.Time, msg *raftpb.Message) {
	record, was := &wire.Record{Entries: storedEntries(msg.GetEntries())}, l.hard
	if msg.GetTerm() != 0 {
		l.hard = &wire.HardState{Term: msg.GetTerm(), Vote: msg.GetVote(), Commit: msg.GetCommit()}
	}
	if index := msg.GetSnapshot().GetMetadata().GetIndex(); index != 0 {
		record.Snapshot, l.next.restored = l.fetched.snapshot, l.fetched.state
		l.last, l.incoming = index, index
	}
	if count := len(record.Entries); count > 0 {
		l.last = record.Entries[count-1].Index
	}
	if record.Snapshot != nil || len(record.Entries) > 0 || l.hard.GetTerm() != was.GetTerm() || l.hard.GetVote() != was.GetVote() {
		l.add(record)
		l.urgent = true
	}
	switch {
	case l.urgent:
		l.next.responses = append(l.next.responses, msg.GetResponses()...)
	case l.writing.record != nil:
		l.writing.responses = append(l.writing.responses, msg.GetResponses()...)
	default:
		for _, response := range msg.GetResponses() {
			l.deliver(now, response)
		}
	}
}

// SaveRevocation writes a voter's own copy of a revocation.
func (l *Log) SaveRevocation(id election.SessionID) {
	l.add(&wire.Record{Revoked: []uint64{uint64(id)}})
	l.next.revoked, l.urgent = append(l.next.revoked, id), true
}

// SaveRetirement writes why this member must never take part again.
func (l *Log) SaveRetirement(reason string) {
	l.add(&wire.Record{Retired: reason})
	l.urgent = true
}

// Writing reports whether anything that matters has yet to reach the disk.
func (l *Log) Writing() bool { return l.urgent || l.writing.record != nil }

// Found starts the log from its first snapshot, which every founder makes alike.
func (l *Log) Found(membership *wire.Membership) {
	if l.incoming != 0 || l.state != nil {
		return
	}
	first := &state.State{Membership: membership, Table: election.NewTable(), Term: 1}
	first.Table.Index, first.Table.LastToken = 1, election.NextToken(0, membership.Founded)
	l.fetched = fetchedSnapshot{first.Snapshot(), first}
	// Raft takes it as it would a snapshot from a leader, so it reaches the disk before it counts.
	snapshot := header(l.fetched.snapshot)
	_ = l.raft.Step(&raftpb.Message{
		Type: raftpb.MsgSnap.Enum(), From: new(l.id), To: new(l.id), Term: new(max(1, l.hard.GetTerm())), Snapshot: snapshot,
	})
	l.ForgetLeader()
}

// write starts the next write if one is due, and returns when to look again.
func (l *Log) write(now clock.Time) (wake clock.Time) {
	switch {
	case l.retryAt != 0 && now < l.retryAt:
		return l.retryAt
	case l.retryAt != 0:
		l.retryAt = 0
	case l.writing.record != nil || !l.urgent:
		return clock.Never
	default:
		l.add(&wire.Record{HardState: l.hard})
		l.writing, l.next, l.urgent, l.startedAt = l.next, write{}, false, now
		l.compactIfDue()
	}
	l.host.Save(l.writing.record)
	return clock.Never
}

// compactIfDue turns the coming write into one that holds everything.
func (l *Log) compactIfDue() {
	record := l.writing.record
	if record.Snapshot == nil && l.state != nil && l.logged > max(l.minLog, l.snapshotSize) {
		applied := l.state.Table.Index
		whole := &wire.Record{Snapshot: l.state.Snapshot()}
		if last := must(l.storage.LastIndex()); last > applied {
			whole.Entries = storedEntries(must(l.storage.Entries(applied+1, last+1, math.MaxUint64)))
		}
		store.Fold(whole, record)
		// Entries since the last snapshot stay in memory, for members that are a little behind.
		if l.compactedAt >= must(l.storage.FirstIndex()) {
			insist(l.storage.Compact(l.compactedAt))
		}
		l.writing.record = whole
	}
	if whole := l.writing.record; whole.Snapshot != nil {
		whole.Revoked = nil
		for _, id := range l.host.Unlogged() {
			whole.Revoked = append(whole.Revoked, uint64(id))
		}
	}
}

// Saved reports the result of the last write. One that failed is tried again.
func (l *Log) Saved(now clock.Time, err error) {
	if l.failure = err; err != nil {
		l.retryAt = now.Add(retryWrite)
		return
	}
	done := l.writing
	record := done.record
	l.writing, l.synced = write{}, record.HardState
	if record.Snapshot != nil {
		l.compactedAt, l.logged, l.snapshotSize = record.Snapshot.Index, 0, proto.Size(record.Snapshot)
	}
	if done.restored != nil {
		insist(l.storage.ApplySnapshot(header(record.Snapshot)))
		l.state = done.restored
		l.host.Restored(now, l.state)
	}
	insist(l.storage.Append(raftEntries(record.Entries)))
	for _, entry := range record.Entries {
		l.logged += len(entry.Data) + entryOverhead
	}
	for _, id := range done.revoked {
		l.host.RevocationSaved(now, id)
	}
	for _, response := range done.responses {
		l.deliver(now, response)
	}
}
