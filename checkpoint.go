package caucus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caucus/caucus/internal/election"
)

// MaxCheckpoint is the most bytes that a checkpoint may have.
const MaxCheckpoint = election.MaxCheckpoint

// maxUnanswered is how many checkpoint operations one term may have on their way. One that its caller
// has given up on cannot be taken back, so without a limit they would pile up while the log is down.
const maxUnanswered = 4

// Checkpoint saves a value for the later terms of this election or shard, in place of the last one.
// The value is durable when Checkpoint returns nil. After an error it may have been saved or not, but
// never once a later term has read or written the checkpoint.
//
// It works for as long as the term is [Term.Valid]. To save while stopping, pass
// [context.WithoutCancel] of the work's context: the call still returns by the term's deadline.
func (t *Term) Checkpoint(ctx context.Context, value []byte) error {
	if len(value) > MaxCheckpoint {
		return fmt.Errorf("a checkpoint of %d bytes is over the limit of %d", len(value), MaxCheckpoint)
	}
	_, err := t.await(ctx, func(done func(election.Saved, error)) { t.node.backend.WriteCheckpoint(t.claim, value, done) })
	return err
}

// LastCheckpoint returns the value that this term or an earlier one last saved, or nil. From then on,
// no earlier term can change it.
func (t *Term) LastCheckpoint(ctx context.Context) ([]byte, error) {
	saved, err := t.await(ctx, func(done func(election.Saved, error)) { t.node.backend.ReadCheckpoint(t.claim, done) })
	if err == nil {
		t.recoveredAt.Store(&saved.RecoveredAt)
	}
	return saved.Value, err
}

// RecoveredAt returns when the cluster was last rebuilt from one member's disk, or the zero time.
// With an Engine it returns when the records were made or last rebuilt, since new records look like lost ones.
// Checkpoints saved before then may have been lost. After LastCheckpoint it returns at once.
func (t *Term) RecoveredAt(ctx context.Context) (time.Time, error) {
	if t.recoveredAt.Load() == nil {
		if _, err := t.LastCheckpoint(ctx); err != nil {
			return time.Time{}, err
		}
	}
	return *t.recoveredAt.Load(), nil
}

// await starts a checkpoint operation once there is room for it, and waits for its answer for as long
// as the term is valid.
func (t *Term) await(ctx context.Context, start func(done func(election.Saved, error))) (election.Saved, error) {
	type answer struct {
		saved election.Saved
		err   error
	}
	if err := ctx.Err(); err != nil {
		return election.Saved{}, err
	}
	answers, room := make(chan answer, 1), t.unanswered
	for left := t.Remaining(); left > 0; left = t.Remaining() {
		select {
		case room <- struct{}{}:
			if !t.Valid() {
				<-t.unanswered
				continue
			}
			room = nil
			start(func(saved election.Saved, err error) {
				<-t.unanswered
				answers <- answer{saved, err}
			})
		case got := <-answers:
			if errors.Is(got.err, election.ErrFenced) || errors.Is(got.err, election.ErrTermOver) {
				got.err = fmt.Errorf("%w: %w", ErrTermEnded, got.err)
			}
			return got.saved, got.err
		case <-ctx.Done():
			return election.Saved{}, ctx.Err()
		case <-time.After(left):
		}
	}
	return election.Saved{}, fmt.Errorf("%w: it is too late to use its checkpoint", ErrTermEnded)
}
