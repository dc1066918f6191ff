package election

import (
	"errors"
	"testing"

	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// answer is what a checkpoint operation was told.
type answer struct {
	calls int
	value string
	err   error
}

func (a *answer) done(saved Saved, err error) { *a = answer{a.calls + 1, string(saved.Value), err} }

func (a *answer) want(t *testing.T, value string, err error) {
	t.Helper()
	if a.calls != 1 || a.value != value || !errors.Is(a.err, err) {
		t.Fatalf("got %+v, want one call with %q and %v", *a, value, err)
	}
}

func (p *process) save(value string) *answer {
	a := &answer{}
	p.WriteCheckpoint(p.term, []byte(value), a.done)
	return a
}

func (p *process) load() *answer {
	a := &answer{}
	p.ReadCheckpoint(p.term, a.done)
	p.flush()
	return a
}

// handOver lets b begin on a's word, before the table has applied anything that a has sent.
func handOver(f *fixture, a, b *process) {
	a.finish()
	f.Release(a.id, a.Outbox.At(a.Outbox.Last()))
	b.observe()
	b.want("begin 2")
}

func TestWriteInFlightIsRefusedOnceTheSuccessorHasRead(t *testing.T) {
	f, a, b := pair(t)
	late := a.save("tick 1")
	handOver(f, a, b)
	b.load().want(t, "", nil)
	a.flush()
	late.want(t, "", ErrFenced)
	b.load().want(t, "", nil)
}

func TestWriteInFlightThatLandsFirstIsRead(t *testing.T) {
	f, a, b := pair(t)
	inTime := a.save("tick 1")
	handOver(f, a, b)
	a.flush()
	inTime.want(t, "", nil)
	b.load().want(t, "tick 1", nil)
}

func TestRepeatedWriteDoesNotTakeTheCheckpointBack(t *testing.T) {
	f, a, b := pair(t)
	a.save("tick 1")
	repeat := a.Outbox.Batch(a.id, 0)
	a.save("tick 2")
	a.flush()
	f.batch(repeat)
	handOver(f, a, b)
	b.load().want(t, "tick 2", nil)
}

func TestCheckpointOfATermThatIsOver(t *testing.T) {
	f, a, _ := pair(t)
	pending := a.save("lost")
	a.Close(f.now, Lapsing)
	pending.want(t, "", ErrTermOver)
	a.save("late").want(t, "", ErrTermOver)
}

func TestOversizedCheckpointIsRefusedAtOnce(t *testing.T) {
	_, a, _ := pair(t)
	if got := a.save(string(make([]byte, MaxCheckpoint+1))); got.err == nil || !a.Outbox.Empty() {
		t.Fatalf("%+v", got)
	}
}

func TestOutboxKeepsAnOperationUntilItsOutcomeComes(t *testing.T) {
	f, a, _ := pair(t)
	first, second := a.save("x"), a.save("y")
	if batch := a.Outbox.Batch(a.id, 0); len(batch.Operations) != 1 {
		t.Fatalf("a batch of no size has %d operations, want one", len(batch.Operations))
	}
	batch := a.Outbox.Batch(a.id, 1<<20)
	if a.ack(batch); first.calls != 0 {
		t.Fatal("a write was confirmed before it was applied")
	}
	f.batch(batch)
	if a.Outbox.Ack(f.now, a.Outbox.Last(), []*pb.Outcome{{Serial: a.Outbox.Last()}}); first.calls+second.calls != 0 {
		t.Fatal("an answer that skips an outcome was taken")
	}
	through, outcomes := f.Answer(batch, 0)
	if a.Outbox.Ack(f.now, through, outcomes); first.calls != 1 || second.calls != 0 {
		t.Fatalf("a short answer gave %+v and %+v", first, second)
	}
	a.ack(batch)
	a.ack(batch)
	first.want(t, "", nil)
	second.want(t, "", nil)
}
