package election

import (
	"errors"

	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// ErrFenced refuses a checkpoint operation of a term that is no longer the shard's latest.
var ErrFenced = errors.New("a later term has taken over the checkpoint")

// checkpoint applies a read or a write. A successor may begin while its predecessor's last write is
// still in flight, so a read raises the fence too: whatever it returns stays the last word.
func (t *Table) checkpoint(s *Session, op *pb.Operation) {
	shard := t.shard(op.Election, op.Shard)
	if shard == nil || s.Elections[op.Election] == nil || op.Token < shard.Checkpoint.GetFence() {
		return
	}
	next := &pb.Checkpoint{Shard: op.Shard, Fence: op.Token, Token: shard.Checkpoint.GetToken(), Value: shard.Checkpoint.GetValue()}
	if write, ok := op.Kind.(*pb.Operation_WriteCheckpoint); ok {
		next.Token, next.Value = op.Token, write.WriteCheckpoint
	}
	shard.Checkpoint = next
}

// checkpointOutcome confirms an operation only while the fence is still its term's. Once a later
// term has raised it, the state no longer shows whether a write came in time, so it is refused.
func (t *Table) checkpointOutcome(op *pb.Operation) *pb.Outcome {
	shard := t.shard(op.Election, op.Shard)
	switch {
	case shard == nil || shard.Checkpoint.GetFence() != op.Token:
		return &pb.Outcome{Refusal: ErrFenced.Error()}
	case op.GetReadCheckpoint():
		return &pb.Outcome{Checkpoint: shard.Checkpoint.Value, RecoveredAt: t.RecoveredAt}
	}
	return &pb.Outcome{}
}
