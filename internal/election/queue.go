package election

import (
	"cmp"
	"maps"
	"slices"

	pb "github.com/caucus/caucus/internal/election/electionpb"
)

const (
	// A stamp from here up is a broken clock. Ignoring it keeps tokens below 2^53, which JSON needs.
	maxStamp = 1 << 52
	// latencyMoveMemory is how many moves for latency an election remembers.
	latencyMoveMemory = 7
)

// NextToken returns the token that follows last. Tokens keep up with the wall clock, so that they
// also rise after the table has been lost or put back from a backup.
func NextToken(last uint64, stamp int64) uint64 {
	if stamp < 0 || stamp >= maxStamp {
		stamp = 0
	}
	return max(last+1, uint64(stamp))
}

func (t *Table) applyPlan(stamp int64, plan *pb.Plan) {
	e := t.Elections[plan.GetElection()]
	if e == nil || len(plan.AppendShards) != len(plan.AppendSessions) {
		return
	}
	for i, number := range plan.AppendShards {
		id, shard := SessionID(plan.AppendSessions[i]), t.shard(e.Name, number)
		if shard == nil || e.Candidates[id] == nil {
			continue
		}
		// The token is spent either way, because other copies may not know of the expulsion yet.
		if t.LastToken = NextToken(t.LastToken, stamp); !t.Sessions[id].Expelled {
			shard.Queue = append(shard.Queue, Claim{Session: id, Token: t.LastToken})
			t.changed(e.Name, int(number))
		}
	}
	for _, ask := range plan.Asks {
		if shard := t.shard(e.Name, ask.GetShard()); shard != nil && shard.index(ask.GetToken()) >= 0 {
			claim := &shard.Queue[shard.index(ask.Token)]
			claim.Asked, claim.AskedFor = true, cmp.Or(ask.Cause, claim.AskedFor)
			t.changed(e.Name, int(ask.Shard))
		}
	}
}

func (t *Table) begin(stamp int64, s *Session, op *pb.Operation) {
	e, shard := s.Elections[op.Election], t.shard(op.Election, op.Shard)
	if e == nil || shard == nil {
		return
	}
	t.History.begin(&pb.Term{
		Election: e.Name, Shard: op.Shard, Leader: s.Name, Session: uint64(s.ID), Token: op.Token, Reason: op.GetBegin(), Began: stamp,
	})
	if op.GetBegin().GetCause() == pb.Cause_LATENCY {
		e.LatencyMoves = append(e.LatencyMoves[max(0, len(e.LatencyMoves)+1-latencyMoveMemory):], stamp)
	}
	if i := shard.index(op.Token); i >= 0 && shard.Queue[i].Session == s.ID {
		// A term begins only when every earlier claim is over.
		shard.Queue = slices.Delete(shard.Queue, 0, i)
		shard.Queue[0].Began, shard.Vacated = stamp, op.GetBegin()
		t.changed(e.Name, int(op.Shard))
	}
}

// Release removes the one claim that its owner's release names. It may be called as soon as the
// release is heard of.
func (t *Table) Release(owner SessionID, op *pb.Operation) {
	shard := t.shard(op.GetElection(), op.GetShard())
	if shard == nil {
		return
	}
	i := shard.index(op.Token)
	if i < 0 || shard.Queue[i].Session != owner {
		return
	}
	if reason := op.GetRelease().GetReason(); reason != nil {
		shard.Vacated = reason
	}
	shard.Queue = slices.Delete(shard.Queue, i, i+1)
	t.changed(op.Election, int(op.Shard))
}

// Expel removes every claim of a session that is proved to have ended, now and from here on. It may
// be called before the command that ends the session.
func (t *Table) Expel(id SessionID, reason *pb.Reason) {
	s := t.Sessions[id]
	if s == nil || s.Expelled {
		return
	}
	s.Expelled = true
	for _, name := range slices.Sorted(maps.Keys(s.Elections)) {
		t.removeClaims(id, s.Elections[name], reason)
	}
	t.sessionChanged(s)
}

func (t *Table) removeClaims(id SessionID, e *Election, reason *pb.Reason) {
	owned := func(c Claim) bool { return c.Session == id }
	for number := range e.Shards {
		shard := &e.Shards[number]
		first := slices.IndexFunc(shard.Queue, owned)
		if first == 0 && reason != nil {
			shard.Vacated = reason
		}
		if first >= 0 {
			shard.Queue = slices.DeleteFunc(shard.Queue, owned)
			t.changed(e.Name, number)
		}
	}
}

// View copies the given shards' queues, for a participant.
func (t *Table) View(election string, shards []int) *pb.View {
	view := &pb.View{Election: election, Index: t.Index, LastToken: t.LastToken}
	e := t.Elections[election]
	if e == nil {
		return view
	}
	view.Shards = uint32(len(e.Shards))
	named := map[SessionID]bool{}
	for _, number := range shards {
		if number < 0 || number >= len(e.Shards) {
			continue
		}
		view.Queues = append(view.Queues, encodeQueue(number, &e.Shards[number]))
		for _, claim := range e.Shards[number].Queue {
			if s := t.Sessions[claim.Session]; !named[s.ID] {
				named[s.ID] = true
				view.Owners = append(view.Owners, &pb.Owner{Session: uint64(s.ID), Name: s.Name, Advertise: s.Advertise})
			}
		}
	}
	return view
}
