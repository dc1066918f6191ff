package election

import (
	"fmt"
	"maps"
	"slices"
	"time"

	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// Apply carries out a command, whose index must be above the table's. A command that is repeated,
// stale or refused changes nothing. A nil command only advances the index.
func (t *Table) Apply(index uint64, command *pb.Command) {
	t.Index = index
	switch kind := command.GetKind().(type) {
	case *pb.Command_Open:
		if t.byKey[kind.Open.GetKey()] == nil && t.CheckOpen(kind.Open) == nil {
			t.addSession(SessionID(index), kind.Open).Opened = command.Stamp
		}
	case *pb.Command_Batch:
		t.applyBatch(command.Stamp, kind.Batch)
	case *pb.Command_Revoke:
		if s := t.Sessions[SessionID(kind.Revoke)]; s != nil && !s.Revoked {
			s.Revoked = true
			t.sessionChanged(s)
		}
	case *pb.Command_End:
		t.end(command.Stamp, kind.End)
	case *pb.Command_Plan:
		t.applyPlan(command.Stamp, kind.Plan)
	case *pb.Command_Pin:
		t.pin(kind.Pin)
	case *pb.Command_Drain:
		t.drain(kind.Drain)
	case *pb.Command_Delete:
		if e := t.Elections[kind.Delete]; e != nil && len(e.Candidates) == 0 {
			t.deleteElection(e)
		}
	}
}

// CheckOpen says why a session would not be opened.
func (t *Table) CheckOpen(open *pb.Open) error {
	if !open.GetMember() && t.clients >= MaxClients {
		return fmt.Errorf("the cluster has %d clients, which is the limit", MaxClients)
	}
	return nil
}

func (t *Table) addSession(id SessionID, open *pb.Open) *Session {
	s := &Session{
		ID: id, Key: open.GetKey(), Name: open.GetName(), Member: open.GetMember(), Advertise: open.GetAdvertise(),
		CrashHash: open.GetCrashHash(), MaxLease: time.Duration(open.GetMaxLease()), Profile: open.GetProfile(),
		Elections: map[string]*Election{},
	}
	t.Sessions[id], t.byKey[s.Key] = s, s
	if hash := string(s.CrashHash); hash != "" {
		t.byCrashHash[hash] = append(t.byCrashHash[hash], s)
	}
	if !s.Member {
		t.clients++
	}
	return s
}

func (t *Table) end(stamp int64, end *pb.End) {
	s := t.Sessions[SessionID(end.GetSession())]
	if s == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(s.Elections)) {
		t.withdraw(s, name, end.GetReason())
	}
	t.History.endSession(s.ID, stamp)
	delete(t.Sessions, s.ID)
	delete(t.byKey, s.Key)
	hash := string(s.CrashHash)
	if t.byCrashHash[hash] = slices.DeleteFunc(t.byCrashHash[hash], func(other *Session) bool { return other == s }); len(t.byCrashHash[hash]) == 0 {
		delete(t.byCrashHash, hash)
	}
	if !s.Member {
		t.clients--
	}
}

func (t *Table) applyBatch(stamp int64, batch *pb.Batch) {
	s := t.Sessions[SessionID(batch.GetSession())]
	for i, op := range batch.GetOperations() {
		if s != nil && batch.FirstSerial+uint64(i) == s.Serial+1 {
			s.Serial++
			t.applyOperation(stamp, s, op)
		}
	}
}

func (t *Table) applyOperation(stamp int64, s *Session, op *pb.Operation) {
	switch kind := op.GetKind().(type) {
	case *pb.Operation_Stand:
		t.stand(stamp, s, op.Election, kind.Stand)
	case *pb.Operation_Withdraw:
		t.withdraw(s, op.Election, nil)
	case *pb.Operation_Begin:
		t.begin(stamp, s, op)
	case *pb.Operation_Release:
		t.Release(s.ID, op)
		t.History.end(op.Election, op.Token, stamp)
		t.judgeWork(stamp, s, op.Election, kind.Release)
	case *pb.Operation_ReadCheckpoint, *pb.Operation_WriteCheckpoint:
		t.checkpoint(s, op)
	case *pb.Operation_Profile:
		s.Profile = kind.Profile
		t.sessionChanged(s)
	case *pb.Operation_MaxLease:
		s.MaxLease = max(s.MaxLease, time.Duration(kind.MaxLease))
	}
}

// Outcome answers an operation that the table has applied, or returns nil if it needs no answer.
// It reads only the present state, so any copy can answer, and can do so again.
func (t *Table) Outcome(s *Session, serial uint64, op *pb.Operation) *pb.Outcome {
	var outcome *pb.Outcome
	switch op.GetKind().(type) {
	case *pb.Operation_Stand:
		outcome = t.standOutcome(s, op)
	case *pb.Operation_ReadCheckpoint, *pb.Operation_WriteCheckpoint:
		outcome = t.checkpointOutcome(op)
	default:
		return nil
	}
	outcome.Serial = serial
	return outcome
}

func (t *Table) pin(pin *pb.Pin) {
	e, shard := t.Elections[pin.GetElection()], int(pin.GetShard())
	if e == nil && pin.GetElection() == Default && shard == AllShards && t.shards < MaxTotalShards {
		e = t.addElection(Default, 1) // a migrated log holds its pin before it has any candidate
	}
	if e == nil || shard < AllShards || shard >= len(e.Shards) {
		return
	}
	if shard == AllShards {
		clear(e.Pins)
	}
	if delete(e.Pins, shard); pin.Node != "" {
		e.Pins[shard] = pin.Node
	}
	t.changed(e.Name, AllShards)
	t.dropIfUnused(e)
}

func (t *Table) drain(drain *pb.Drain) {
	if delete(t.Drained, drain.GetNode()); drain.GetDrained() {
		t.Drained[drain.Node] = true
	}
	for _, id := range t.SessionIDs() {
		if s := t.Sessions[id]; s.Name == drain.GetNode() {
			t.sessionChanged(s)
		}
	}
}
