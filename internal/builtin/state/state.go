// Package state is what the built-in engine's log replicates: the members, and the table of elections.
package state

import (
	"fmt"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/election"
)

// State is the result of applying the log up to Table.Index.
type State struct {
	Membership *wire.Membership // replaced whole, never changed
	Table      *election.Table
	Term       uint64 // of the last entry applied
}

// Restore rebuilds a state, and refuses a snapshot that contradicts itself.
func Restore(snapshot *wire.Snapshot) (*State, error) {
	if err := snapshot.GetMembership().Check(); err != nil {
		return nil, err
	}
	table, err := election.DecodeTable(snapshot.GetTable())
	if err != nil {
		return nil, err
	}
	table.Index = snapshot.Index
	return &State{Membership: snapshot.Membership, Table: table, Term: snapshot.Term}, nil
}

// Snapshot returns the stored form, which later changes leave as it is.
func (s *State) Snapshot() *wire.Snapshot {
	return &wire.Snapshot{Index: s.Table.Index, Term: s.Term, Membership: s.Membership, Table: s.Table.Encode()}
}

// Decode returns what an entry does. A new leader's first entry does nothing.
func Decode(entry *wire.Entry) (*wire.Change, error) {
	data, change := entry.GetData(), new(wire.Change)
	var err error
	if entry.GetConfChange() {
		var conf raftpb.ConfChange
		err = proto.Unmarshal(data, &conf)
		data = conf.GetContext()
	}
	if err == nil {
		err = proto.Unmarshal(data, change)
	}
	if err != nil {
		return nil, fmt.Errorf("entry %d of the log cannot be read: %w", entry.GetIndex(), err)
	}
	return change, nil
}

// Apply carries out the next committed entry, whose change is from [Decode]. It returns what Raft
// must be told about its members, if anything.
func (s *State) Apply(entry *wire.Entry, change *wire.Change) (conf *raftpb.ConfChange) {
	if next := change.GetMembership(); next != nil && next.Version == s.Membership.Version+1 && next.Check() == nil {
		conf, s.Membership = s.Membership.ChangeTo(next), next
	}
	s.Term = entry.GetTerm()
	s.Table.Apply(entry.GetIndex(), change.GetCommand())
	return conf
}

// BindsVoters reports whether a change alters what a voter may promise. A voter that forgot such a
// change in a restart could break a promise, so it must be known on disk to be committed before it
// applies. Any other change can apply at once: forgetting it only makes a queue's copy stale.
func BindsVoters(change *wire.Change) bool {
	command := change.GetCommand()
	for _, op := range command.GetBatch().GetOperations() {
		if op.GetMaxLease() != 0 {
			return true
		}
	}
	return change.GetMembership() != nil || command.GetOpen() != nil || command.GetRevoke() != 0 || command.GetEnd() != nil
}
