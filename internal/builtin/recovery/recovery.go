// Package recovery makes a new cluster from one member's stored state, for when a majority of the
// members is lost for good. It does no I/O and reads no clock.
package recovery

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/state"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// Survivor is what one member knows of its cluster.
type Survivor struct {
	// LongestLease is the greatest lease that its log allows any session.
	LongestLease time.Duration

	state *state.State
	term  uint64
}

// Read replays a member's stored state.
//
// It applies every entry, and not only those that the member knew to be committed. A member hears of
// a commit after the write has been acknowledged, so the last checkpoint often lies beyond that point.
// An entry that was never committed was never refused either, so its proposer allows for it.
func Read(stored *wire.Record) (*Survivor, error) {
	switch {
	case stored.GetRetired() != "":
		return nil, fmt.Errorf("it is out of use: %s", stored.Retired)
	case stored.GetSnapshot() == nil:
		return nil, errors.New("it has never been a member's, so there is nothing to recover; use another member's, or found a new cluster")
	}
	replayed, err := state.Restore(stored.Snapshot)
	if err != nil {
		return nil, err
	}
	s := &Survivor{state: replayed, term: stored.GetHardState().GetTerm()}
	for _, session := range replayed.Table.Sessions {
		s.LongestLease = max(s.LongestLease, session.MaxLease)
	}
	for _, entry := range stored.Entries {
		if entry.GetIndex() <= replayed.Table.Index {
			continue
		}
		change, err := state.Decode(entry)
		if err != nil {
			return nil, err
		}
		replayed.Apply(entry, change)
		// A session that has ended counts too: its successor's lease is likely to be as long.
		command := change.GetCommand()
		s.LongestLease = max(s.LongestLease, time.Duration(command.GetOpen().GetMaxLease()))
		for _, op := range command.GetBatch().GetOperations() {
			s.LongestLease = max(s.LongestLease, time.Duration(op.GetMaxLease()))
		}
	}
	return s, nil
}

// Membership returns the old cluster's members.
func (s *Survivor) Membership() *wire.Membership { return s.state.Membership }

// Founding describes the new cluster.
type Founding struct {
	Cluster uint64            // random, and never 0
	Name    string            // of the survivor, which is the only voter
	ID      uint64            // of its data directory
	Peers   map[string]string // every member's address by name, the survivor's included
	Now     time.Time         // when the longest lease had been waited out
}

// Found returns the record that replaces the survivor's stored state. It keeps checkpoints, pins and
// the history, and ends every session. Call it once.
func (s *Survivor) Found(f Founding) (*wire.Record, error) {
	old, table, stamp := s.state.Membership, s.state.Table, f.Now.UnixMicro()
	membership := &wire.Membership{
		Cluster: f.Cluster, Founded: max(stamp, old.Founded+1), Version: 1,
		Replaces: append(slices.Clone(old.Replaces), old.Cluster),
	}
	for _, name := range slices.Sorted(maps.Keys(f.Peers)) {
		member := &wire.Member{Name: name, Address: f.Peers[name]}
		if name == f.Name {
			member.Id, member.Voter = f.ID, true
		}
		membership.Members = append(membership.Members, member)
	}
	if err := membership.Check(); err != nil {
		return nil, err
	}
	index, term := table.Index+1, max(s.term, s.state.Term)+1
	reason := &pb.Reason{Cause: pb.Cause_FAILOVER, Detail: "the cluster was recovered from " + f.Name}
	for _, id := range table.SessionIDs() {
		table.Apply(index, &pb.Command{Stamp: stamp, Kind: &pb.Command_End{End: &pb.End{Session: uint64(id), Reason: reason}}})
	}
	table.Index, table.RecoveredAt, table.LastToken = index, stamp, election.NextToken(table.LastToken, stamp)
	founded := state.State{Membership: membership, Table: table, Term: term}
	return &wire.Record{Snapshot: founded.Snapshot(), HardState: &wire.HardState{Term: term, Commit: index}}, nil
}
