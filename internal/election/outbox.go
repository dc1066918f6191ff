package election

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/caucus/caucus/internal/clock"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// Outbox holds a session's operations, in order, until the table is known to have applied them.
type Outbox struct {
	acked   uint64 // the serial before the first that is pending
	pending []pendingOperation
}

type pendingOperation struct {
	op *pb.Operation
	// awaited marks a release that a later claim may be waiting for.
	awaited bool
	// done gets the outcome, or nil if the session ends first.
	done func(clock.Time, *pb.Outcome)
}

func (o *Outbox) add(op *pb.Operation, done func(clock.Time, *pb.Outcome)) (serial uint64) {
	o.pending = append(o.pending, pendingOperation{op: op, done: done})
	return o.Last()
}

// Acked returns the serial of the last operation known to be applied.
func (o *Outbox) Acked() uint64 { return o.acked }

// Last returns the serial of the latest operation.
func (o *Outbox) Last() uint64 { return o.acked + uint64(len(o.pending)) }

// Empty reports whether every operation is known to be applied.
func (o *Outbox) Empty() bool { return len(o.pending) == 0 }

// At returns a pending operation.
func (o *Outbox) At(serial uint64) *pb.Operation { return o.pending[serial-o.acked-1].op }

// Awaited reports whether a pending operation is a release that another session may be waiting for.
func (o *Outbox) Awaited(serial uint64) bool { return o.pending[serial-o.acked-1].awaited }

// Batch returns the oldest pending operations: about size bytes of them, and at least one.
func (o *Outbox) Batch(session SessionID, size int) *pb.Batch {
	batch := &pb.Batch{Session: uint64(session), FirstSerial: o.acked + 1}
	for _, pending := range o.pending {
		if size -= proto.Size(pending.op); size < 0 && len(batch.Operations) > 0 {
			break
		}
		batch.Operations = append(batch.Operations, pending.op)
	}
	return batch
}

// Ack takes in that the operations up to a serial are applied, with the outcomes of those that have
// one, in order. See [Table.Answer].
func (o *Outbox) Ack(now clock.Time, through uint64, outcomes []*pb.Outcome) {
	for len(o.pending) > 0 && o.acked < through {
		first := o.pending[0]
		for len(outcomes) > 0 && outcomes[0].GetSerial() <= o.acked {
			outcomes = outcomes[1:]
		}
		if first.done != nil && (len(outcomes) == 0 || outcomes[0].GetSerial() != o.acked+1) {
			return // this answer does not cover it
		}
		o.pending[0] = pendingOperation{}
		o.acked, o.pending = o.acked+1, o.pending[1:]
		if first.done != nil {
			first.done(now, outcomes[0])
		}
	}
}

// Refuse answers a pending stand or checkpoint write that the engine has no room for. An operation
// that does nothing takes its place, so that the serials stay consecutive.
func (o *Outbox) Refuse(now clock.Time, serial uint64, why error) {
	pending := &o.pending[serial-o.acked-1]
	done := pending.done
	*pending = pendingOperation{op: &pb.Operation{}}
	done(now, &pb.Outcome{Serial: serial, Refusal: why.Error()})
}

// Abandon gives up on every pending operation, because its session has ended.
func (o *Outbox) Abandon(now clock.Time) {
	dropped := o.pending
	*o = Outbox{}
	for _, pending := range dropped {
		if pending.done != nil {
			pending.done(now, nil)
		}
	}
}

// Answer returns how much of a batch the table has applied, with the outcomes, for [Outbox.Ack].
// It stops early once the outcomes fill about size bytes.
func (t *Table) Answer(batch *pb.Batch, size int) (through uint64, outcomes []*pb.Outcome) {
	s := t.Sessions[SessionID(batch.GetSession())]
	for i, op := range batch.GetOperations() {
		serial := batch.FirstSerial + uint64(i)
		if s == nil || serial > s.Serial || size < 0 {
			break
		}
		if outcome := t.Outcome(s, serial, op); outcome != nil {
			outcomes = append(outcomes, outcome)
			size -= proto.Size(outcome)
		}
		through = serial
	}
	return through, outcomes
}

// ErrTermOver refuses a checkpoint operation of a term whose claim has been given up. A write that
// was already on its way may still have landed, though not after a later term's first read.
var ErrTermOver = errors.New("the term is over")

// Saved is a shard's checkpoint, as a term reads it.
type Saved struct {
	Value []byte
	// RecoveredAt, unless it is zero, is when the table was rebuilt from one member's copy. Writes
	// from before then may have been lost.
	RecoveredAt time.Time
}

// ReadCheckpoint asks for a shard's checkpoint. Done is called once, perhaps before ReadCheckpoint
// returns, under the same rules as a [Listener].
func (p *Participant) ReadCheckpoint(term *Term, done func(Saved, error)) {
	p.checkpoint(term, &pb.Operation{Kind: &pb.Operation_ReadCheckpoint{ReadCheckpoint: true}}, done)
}

// WriteCheckpoint replaces a shard's checkpoint. Done is called as by ReadCheckpoint, with no value.
func (p *Participant) WriteCheckpoint(term *Term, value []byte, done func(Saved, error)) {
	if len(value) > MaxCheckpoint {
		done(Saved{}, fmt.Errorf("a checkpoint of %d bytes is over the limit of %d", len(value), MaxCheckpoint))
		return
	}
	p.checkpoint(term, &pb.Operation{Kind: &pb.Operation_WriteCheckpoint{WriteCheckpoint: slices.Clone(value)}}, done)
}

func (p *Participant) checkpoint(term *Term, op *pb.Operation, done func(Saved, error)) {
	if term.released {
		done(Saved{}, ErrTermOver)
		return
	}
	op.Election, op.Shard, op.Token = term.Election, uint32(term.Shard), term.Token
	p.emit(op, func(_ clock.Time, outcome *pb.Outcome) {
		switch {
		case outcome == nil:
			done(Saved{}, ErrTermOver)
		case outcome.Refusal == ErrFenced.Error():
			done(Saved{}, ErrFenced)
		case outcome.Refusal != "":
			done(Saved{}, errors.New(outcome.Refusal))
		case outcome.RecoveredAt != 0:
			done(Saved{slices.Clone(outcome.Checkpoint), time.UnixMicro(outcome.RecoveredAt)}, nil)
		default:
			done(Saved{Value: slices.Clone(outcome.Checkpoint)}, nil)
		}
	})
}
