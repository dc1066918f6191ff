package lease

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// stored is a member's whole state on disk. It belongs to the data directory's format: to change
// it is to make a new format version.
type stored struct {
	checkpoint
	Term    uint64        `json:"term"`
	Vote    uint64        `json:"vote"`
	Commit  uint64        `json:"commit"`
	Entries []storedEntry `json:"entries,omitempty"` // those after the checkpoint
	// Ceiling bounds every promise that the member has made and that may still run.
	Ceiling time.Duration `json:"ceiling_ns"`
}

// checkpoint is the roster as of one committed entry. The log is compacted up to it.
type checkpoint struct {
	Index   uint64 `json:"index"`
	LogTerm uint64 `json:"log_term"`
	Roster  roster `json:"roster"`
}

type storedEntry struct {
	Term uint64 `json:"term"`
	// Members says that Data is a Raft configuration change.
	Members bool   `json:"members,omitempty"`
	Data    []byte `json:"data,omitempty"`
}

// maxCounter bounds terms and indexes, so that tokens stay below 2^53.
const maxCounter = 1 << 52

func (c *checkpoint) check() error {
	if c.Index == 0 || c.LogTerm == 0 || max(c.Index, c.LogTerm, c.Roster.Founded) >= maxCounter {
		return errors.New("the checkpoint's position is out of range")
	}
	return c.Roster.check()
}

func (c *checkpoint) snapshot() *pb.Snapshot {
	return &pb.Snapshot{
		Data:     toJSON(c.Roster),
		Metadata: &pb.SnapshotMetadata{Index: new(c.Index), Term: new(c.LogTerm), ConfState: c.Roster.confState()},
	}
}

func (s *stored) logEntries() []*pb.Entry {
	entries := make([]*pb.Entry, len(s.Entries))
	for i, e := range s.Entries {
		entries[i] = &pb.Entry{Index: new(s.Index + 1 + uint64(i)), Term: new(e.Term), Data: e.Data}
		if e.Members {
			entries[i].Type = pb.EntryConfChange.Enum()
		}
	}
	return entries
}

func (s *stored) check() error {
	if err := errors.Join(s.checkpoint.check(), checkSpans(s.Ceiling)); err != nil {
		return err
	}
	term, current := s.LogTerm, &s.Roster
	for _, entry := range s.logEntries() {
		next, change, err := decodeEntry(entry)
		if err != nil {
			return err
		}
		if entry.GetTerm() < term {
			return errors.New("the log's terms go back")
		}
		if term = entry.GetTerm(); next == nil {
			continue
		}
		if implied := current.changeTo(*next); implied.GetNodeId() != change.GetNodeId() || implied.GetType() != change.GetType() {
			return errors.New("a log entry contradicts its roster")
		}
		current = next
	}
	if s.Term < term || s.Term >= maxCounter || s.Commit < s.Index || s.Commit > s.Index+uint64(len(s.Entries)) {
		return errors.New("the term or the commit index contradicts the log")
	}
	return nil
}

func decodeState(data []byte) (stored, error) {
	var s stored
	err := json.Unmarshal(data, &s)
	if err == nil {
		err = s.check()
	}
	if err != nil {
		return s, fmt.Errorf("its state is damaged (%w)", err)
	}
	return s, nil
}

// validID excludes the IDs that Raft keeps for its own storage threads.
func validID(id uint64) bool { return !raft.IsLocalMsgTarget(id) }
