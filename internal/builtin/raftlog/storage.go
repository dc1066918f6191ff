package raftlog

import (
	"errors"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/state"
)

// storage is what Raft reads: the entries that the disk holds, and snapshots made on demand.
type storage struct {
	*raft.MemoryStorage
	log *Log
}

// InitialState implements raft.Storage. Raft wants the members as of the last entry applied.
func (s *storage) InitialState() (*raftpb.HardState, *raftpb.ConfState, error) {
	hard, conf := s.log.hard, &raftpb.ConfState{}
	if s.log.state != nil {
		conf = s.log.state.Membership.ConfState()
	}
	return &raftpb.HardState{Term: new(hard.GetTerm()), Vote: new(hard.GetVote()), Commit: new(hard.GetCommit())}, conf, nil
}

// Snapshot implements raft.Storage. The receiver fetches the data by itself.
func (s *storage) Snapshot() (*raftpb.Snapshot, error) {
	if s.log.state.Table.Index+1 < must(s.FirstIndex()) {
		return nil, raft.ErrSnapshotTemporarilyUnavailable
	}
	return s.log.offerSnapshot(), nil
}

func header(snapshot *wire.Snapshot) *raftpb.Snapshot {
	return &raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{
		Index: new(snapshot.Index), Term: new(snapshot.Term), ConfState: snapshot.Membership.ConfState(),
	}}
}

// load rebuilds the log and the state from a folded record.
func (l *Log) load(stored *wire.Record) error {
	l.storage = &storage{raft.NewMemoryStorage(), l}
	l.hard, l.synced = stored.HardState, stored.HardState
	if stored.Snapshot == nil {
		if len(stored.Entries) > 0 || l.hard.GetCommit() > 0 {
			return errors.New("it has a log but no snapshot")
		}
		return nil
	}
	restored, err := state.Restore(stored.Snapshot)
	if err != nil {
		return err
	}
	l.last, l.compactedAt = stored.Snapshot.Index, stored.Snapshot.Index
	term := stored.Snapshot.Term
	for _, entry := range stored.Entries {
		change, err := state.Decode(entry)
		if err != nil {
			return err
		}
		if entry.Index != l.last+1 || entry.Term < term {
			return errors.New("its log has a gap, or its terms go back")
		}
		if l.last, term = entry.Index, entry.Term; entry.Index <= l.hard.GetCommit() {
			restored.Apply(entry, change)
		}
		l.logged += len(entry.Data) + entryOverhead
	}
	if commit := l.hard.GetCommit(); term == 0 || l.hard.GetTerm() < term || commit == 0 || commit != restored.Table.Index {
		return errors.New("its term or commit index contradicts its log")
	}
	l.state = restored
	return errors.Join(l.storage.ApplySnapshot(header(stored.Snapshot)), l.storage.Append(raftEntries(stored.Entries)))
}

func storedEntries(entries []*raftpb.Entry) []*wire.Entry {
	stored := make([]*wire.Entry, len(entries))
	for i, e := range entries {
		stored[i] = &wire.Entry{Index: e.GetIndex(), Term: e.GetTerm(), ConfChange: e.GetType() == raftpb.EntryConfChange, Data: e.GetData()}
	}
	return stored
}

func raftEntries(stored []*wire.Entry) []*raftpb.Entry {
	entries := make([]*raftpb.Entry, len(stored))
	for i, e := range stored {
		entries[i] = &raftpb.Entry{Index: new(e.Index), Term: new(e.Term), Data: e.Data}
		if e.ConfChange {
			entries[i].Type = raftpb.EntryConfChange.Enum()
		}
	}
	return entries
}
