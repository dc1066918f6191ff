package store

import (
	"encoding/json"
	"errors"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	pb "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/election"
	"github.com/caucus/caucus/internal/election/electionpb"
)

// The limits that format 1 kept to.
const (
	maxCounter1 = 1 << 52
	maxLease1   = 24 * time.Hour
)

// state1 is a member's whole state in format 1: a snapshot, and the log after it.
type state1 struct {
	Index      uint64      `json:"index"`
	LogTerm    uint64      `json:"log_term"`
	Membership membership1 `json:"roster"`
	Term       uint64      `json:"term"`
	Vote       uint64      `json:"vote"`
	Commit     uint64      `json:"commit"`
	Entries    []entry1    `json:"entries"`
	// GreatestLease bounds every promise that the member has made and that may still run.
	GreatestLease time.Duration `json:"ceiling_ns"`
}

// entry1 holds the whole of the next membership, or nothing.
type entry1 struct {
	Term       uint64 `json:"term"`
	ConfChange bool   `json:"members"` // the data is a raftpb.ConfChange, with the membership as its context
	Data       []byte `json:"data"`
}

type membership1 struct {
	Cluster uint64 `json:"cluster"`
	Founded int64  `json:"founded_ms"`
	Version uint64 `json:"version"`
	Pin     string `json:"pin"`
	Members []struct {
		Name    string `json:"name"`
		Address string `json:"address"`
		ID      uint64 `json:"id"`
		Voter   bool   `json:"voter"`
	} `json:"members"`
}

// migrate translates a state of format 1, and returns the longest that one of its promises may run.
// Members have compacted their logs at different places, so a translated snapshot must be just what
// the translated entries before it would have made.
func migrate(data []byte) (*pb.Record, time.Duration, error) {
	var old state1
	if err := json.Unmarshal(data, &old); err != nil {
		return nil, 0, err
	}
	if err := old.check(); err != nil {
		return nil, 0, err
	}
	first, err := old.Membership.migrate()
	if err != nil {
		return nil, 0, err
	}
	table := election.NewTable()
	// A token of format 1 is the founding in milliseconds plus a Raft term, which is far less.
	table.LastToken = uint64(first.Membership.Founded)
	table.Apply(old.Index, first.Command)
	record := &pb.Record{
		Snapshot:  &pb.Snapshot{Index: old.Index, Term: old.LogTerm, Membership: first.Membership, Table: table.Encode()},
		HardState: &pb.HardState{Term: old.Term, Vote: old.Vote, Commit: old.Commit},
	}
	for i, entry := range old.Entries {
		data, err := entry.migrate()
		if err != nil {
			return nil, 0, err
		}
		record.Entries = append(record.Entries, &pb.Entry{Index: old.Index + 1 + uint64(i), Term: entry.Term, ConfChange: entry.ConfChange, Data: data})
	}
	return record, old.GreatestLease, nil
}

func (s *state1) check() error {
	if s.Index == 0 || s.LogTerm == 0 || max(s.Index, s.Term) >= maxCounter1 || s.GreatestLease < 0 || s.GreatestLease > maxLease1 {
		return errors.New("its position or its lease is out of range")
	}
	term := s.LogTerm
	for _, entry := range s.Entries {
		if entry.Term < term {
			return errors.New("the log's terms go back")
		}
		term = entry.Term
	}
	if s.Term < term || s.Commit < s.Index || s.Commit > s.Index+uint64(len(s.Entries)) {
		return errors.New("the term or the commit index contradicts the log")
	}
	return nil
}

func (m *membership1) migrate() (*pb.Change, error) {
	if m.Founded < 0 || m.Founded >= maxCounter1/1000 {
		return nil, errors.New("its time of founding is out of range")
	}
	membership := &pb.Membership{Cluster: m.Cluster, Founded: m.Founded * 1000, Version: m.Version}
	for _, member := range m.Members {
		membership.Members = append(membership.Members, &pb.Member{Name: member.Name, Address: member.Address, Id: member.ID, Voter: member.Voter})
	}
	pin := &electionpb.Pin{Election: election.Default, Shard: election.AllShards, Node: m.Pin}
	return &pb.Change{Membership: membership, Command: &electionpb.Command{Kind: &electionpb.Command_Pin{Pin: pin}}}, membership.Check()
}

func (e entry1) migrate() ([]byte, error) {
	if !e.ConfChange {
		if len(e.Data) == 0 { // each leader's first entry
			return nil, nil
		}
		return migrateChange(e.Data)
	}
	var conf raftpb.ConfChange
	err := proto.Unmarshal(e.Data, &conf)
	if err != nil {
		return nil, err
	}
	if conf.Context, err = migrateChange(conf.GetContext()); err != nil {
		return nil, err
	}
	return proto.Marshal(&conf)
}

func migrateChange(data []byte) ([]byte, error) {
	var next membership1
	if err := json.Unmarshal(data, &next); err != nil {
		return nil, err
	}
	change, err := next.migrate()
	if err != nil {
		return nil, err
	}
	return proto.Marshal(change)
}
