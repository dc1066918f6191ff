package election

import (
	"fmt"
	"maps"
	"slices"
	"time"

	pb "github.com/caucus/caucus/internal/election/electionpb"
)

const (
	// Work that fails sooner than this after it began counts against its node.
	steadyWork = time.Minute
	// A node whose work keeps failing goes to the back for this long, doubled each time.
	firstPenalty     = time.Minute
	penaltyDoublings = 6
	failureMemory    = 24 * time.Hour
)

func (t *Table) checkStand(name string, candidacy *pb.Candidacy) error {
	count, e := int(candidacy.GetShards()), t.Elections[name]
	switch {
	case e != nil && len(e.Shards) != count:
		return fmt.Errorf("election %s has %d shards, not %d; to change that, stop all its candidates and delete it", name, len(e.Shards), count)
	case e == nil && t.shards+count > MaxTotalShards:
		return fmt.Errorf("election %s would take the cluster past its limit of %d shards; it has %d", name, MaxTotalShards, t.shards)
	}
	return CheckShards(count)
}

func (t *Table) stand(stamp int64, s *Session, name string, candidacy *pb.Candidacy) {
	if t.checkStand(name, candidacy) != nil {
		return
	}
	e := t.Elections[name]
	if e == nil {
		e = t.addElection(name, int(candidacy.Shards))
	}
	candidate := &pb.Candidate{Session: uint64(s.ID), Floor: t.LastToken, Since: stamp, Paused: candidacy.Paused}
	if was := e.Candidates[s.ID]; was != nil {
		candidate.Floor, candidate.Since = was.Floor, was.Since
	}
	e.Group, e.Candidates[s.ID], s.Elections[name] = candidacy.Group, candidate, e
	t.changed(name, AllShards)
}

func (t *Table) standOutcome(s *Session, op *pb.Operation) *pb.Outcome {
	if err := t.checkStand(op.Election, op.GetStand()); err != nil {
		return &pb.Outcome{Refusal: err.Error()}
	}
	if e := s.Elections[op.Election]; e != nil {
		return &pb.Outcome{Floor: e.Candidates[s.ID].Floor}
	}
	return &pb.Outcome{Again: true} // whatever refused it has gone since
}

func (t *Table) withdraw(s *Session, name string, reason *pb.Reason) {
	e := s.Elections[name]
	if e == nil {
		return
	}
	t.removeClaims(s.ID, e, reason)
	delete(e.Candidates, s.ID)
	delete(s.Elections, name)
	t.changed(name, AllShards)
	t.dropIfUnused(e)
}

func (t *Table) addElection(name string, shards int) *Election {
	e := &Election{
		Name: name, Shards: make([]Shard, shards),
		Candidates: map[SessionID]*pb.Candidate{}, Pins: map[int]string{}, Failures: map[string]*pb.Failure{},
	}
	t.Elections[name] = e
	t.shards += shards
	return e
}

// dropIfUnused may forget fences, because only a candidate can write a checkpoint, and a session's
// writes come before its withdrawal.
func (t *Table) dropIfUnused(e *Election) {
	saved := func(s Shard) bool { return s.Checkpoint.GetToken() != 0 }
	if len(e.Candidates) == 0 && len(e.Pins) == 0 && !slices.ContainsFunc(e.Shards, saved) {
		t.deleteElection(e)
	}
}

func (t *Table) deleteElection(e *Election) {
	delete(t.Elections, e.Name)
	t.shards -= len(e.Shards)
	t.changed(e.Name, AllShards)
}

// judgeWork keeps count of a node's early failures. It goes by name, since a failure often ends
// the process and so the session.
func (t *Table) judgeWork(stamp int64, s *Session, name string, release *pb.Release) {
	e := s.Elections[name]
	if e == nil {
		return
	}
	last, lasted := e.Failures[s.Name], time.Duration(release.GetLasted())
	// Many shards that fail together count once, since their terms all began before the first failed.
	fresh := stamp-lasted.Microseconds() >= last.GetAt() && stamp >= last.GetUntil()
	switch {
	case lasted >= steadyWork && last != nil:
		delete(e.Failures, s.Name)
		t.changed(name, AllShards)
	case lasted < steadyWork && release.GetFailed() && fresh:
		maps.DeleteFunc(e.Failures, func(_ string, f *pb.Failure) bool { return stamp-f.At > failureMemory.Microseconds() })
		failure := &pb.Failure{Node: s.Name, Count: e.Failures[s.Name].GetCount() + 1, At: stamp, Detail: release.GetReason().GetDetail()}
		if failure.Count > 1 {
			failure.Until = stamp + (firstPenalty << min(failure.Count-2, penaltyDoublings)).Microseconds()
		}
		e.Failures[s.Name] = failure
		t.changed(name, AllShards)
	}
}
