package hosted

import (
	"fmt"
	"maps"
	"slices"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// What a table's parts take up at most, in bytes, once it is compressed. A write that ends a session or
// moves a term must always fit, so whatever would grow the table beyond these estimates is refused.
const (
	shardBytes      = 34
	electionBytes   = 48 // and its name
	candidateBytes  = 12
	sessionBytes    = 200
	checkpointBytes = 12 // and its value
)

func weigh(table *election.Table) int {
	size := len(table.Sessions) * sessionBytes
	for _, e := range table.Elections {
		size += electionBytes + len(e.Name) + len(e.Shards)*shardBytes + len(e.Candidates)*candidateBytes
		for i := range e.Shards {
			size += weighCheckpoint(e.Shards[i].Checkpoint.GetValue())
		}
	}
	return size
}

func weighCheckpoint(value []byte) int { return min(len(value), 1)*checkpointBytes + len(value) }

// refuseExcess answers the pending operations for which the record has no room.
func (t *tableRecord) refuseExcess() {
	outbox, limit := &t.participant.Outbox, t.m.config.Info.MaxData
	room := limit*9/10 - weigh(t.contents)
	for serial := outbox.Acked() + 1; serial <= outbox.Last(); serial++ {
		op := outbox.At(serial)
		growth, what := t.growth(op)
		if growth > 0 && growth > room {
			outbox.Refuse(t.m.now, serial, fmt.Errorf(
				"there is no room for %s of election %s: this engine keeps a cluster's elections and checkpoints in %d KiB, which has room for %d more shards; use fewer shards, smaller checkpoints or another cluster",
				what, op.Election, limit>>10, max(room-electionBytes-len(op.Election)-candidateBytes, 0)/shardBytes))
		} else {
			room -= max(growth, 0)
		}
	}
}

func (t *tableRecord) growth(op *pb.Operation) (size int, what string) {
	e := t.contents.Elections[op.Election]
	switch kind := op.Kind.(type) {
	case *pb.Operation_Stand:
		if e == nil {
			shards := int(kind.Stand.Shards)
			return electionBytes + len(op.Election) + shards*shardBytes + candidateBytes, fmt.Sprintf("the %d shards", shards)
		}
	case *pb.Operation_WriteCheckpoint:
		if e != nil && int(op.Shard) < len(e.Shards) {
			return weighCheckpoint(kind.WriteCheckpoint) - weighCheckpoint(e.Shards[op.Shard].Checkpoint.GetValue()), "a checkpoint"
		}
	}
	return 0, ""
}

// refuseAll gives up every candidacy in the table.
func (t *tableRecord) refuseAll(why error) {
	for _, name := range slices.Sorted(maps.Keys(t.standing)) {
		t.m.config.Listener.Refused(name, why)
		t.m.Withdraw(name)
	}
}
