package caucus_test

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
)

// A jump of the clock stands for a program so busy that no timer has run.
func TestContextsEndAtTheDeadlineThoughNoTimerRuns(t *testing.T) {
	for name, check := range map[string]func(ctx, earlier context.Context) error{
		"itself":       func(ctx, _ context.Context) error { return ctx.Err() },
		"its cause":    func(ctx, _ context.Context) error { return context.Cause(ctx) },
		"with a value": func(ctx, _ context.Context) error { return context.WithValue(ctx, contextKey{}, 1).Err() },
		"derived late": func(ctx, _ context.Context) error {
			late, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			return late.Err()
		},
		"derived early": func(ctx, earlier context.Context) error { ctx.Done(); return earlier.Err() },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, one, func(t *testing.T, b *bubble) {
				b.startAll(nil)
				first := within(t, firstLeader, b.lead(t.Context(), 0, "a"))
				earlier, cancel := context.WithCancel(first.ctx)
				defer cancel()
				if err := check(first.ctx, earlier); err != nil {
					t.Fatalf("during the term: %v", err)
				}
				b.slept.Add(int64(first.term.Remaining()))
				if check(first.ctx, earlier) == nil || !errors.Is(context.Cause(earlier), caucus.ErrTermEnded) {
					t.Errorf("at the deadline, the cause is %v", context.Cause(earlier))
				}
			})
		})
	}
}

func TestWorkIsToldToStopThoughTheBackendIsStuck(t *testing.T) {
	t.Parallel()
	node, err := caucus.Start(t.Context(), caucus.Config{Solo: true})
	must(t, err)
	defer node.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_ = node.Lead(ctx, func(ctx context.Context, _ *caucus.Term) error {
		done, held, release := ctx.Done(), make(chan struct{}), make(chan struct{})
		defer cancel()
		defer close(release)
		go caucus.HoldBackend(node, held, release)
		<-held
		if node.Leader(); node.Term() != nil { // neither may wait for the lock
			node.Term().Reserve()
		}
		within(t, patience, done)
		return nil
	})
}

// rudeHandler calls its node, and then never returns.
type rudeHandler struct {
	slog.Handler
	node    *atomic.Pointer[caucus.Node]
	called  *atomic.Bool
	release <-chan struct{}
}

func (rudeHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h rudeHandler) Handle(_ context.Context, record slog.Record) error {
	if node := h.node.Load(); node != nil && record.Message == "new leader" {
		node.Leader()
		node.Status()
		h.called.Store(true)
		<-h.release
	}
	return nil
}

func TestLoggerMayCallTheNodeAndBlock(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		release := make(chan struct{})
		defer close(release)
		handler := rudeHandler{slog.DiscardHandler, new(atomic.Pointer[caucus.Node]), new(atomic.Bool), release}
		node := b.start("a", func(config *caucus.Config) { config.Logger = slog.New(handler) })
		handler.node.Store(node)
		b.start("b", nil)
		b.start("c", nil)
		first := within(t, firstLeader, b.lead(t.Context(), 0, "a"))
		for range 600 { // more lines than the queue holds
			must(t, node.Election("lock").Lead(t.Context(), func(context.Context, *caucus.Term) error { return nil }))
		}
		if !handler.called.Load() || first.ctx.Err() != nil {
			t.Errorf("the handler got through its calls: %t; the term: %v", handler.called.Load(), context.Cause(first.ctx))
		}
		must(t, node.Close())
	})
}

type fakeGuard struct{ reserved atomic.Int64 }

func (*fakeGuard) Hash() [32]byte              { return [32]byte{1} }
func (*fakeGuard) SetMembers([]netip.AddrPort) {}
func (g *fakeGuard) Reserve(until clock.Time)  { g.reserved.Store(int64(until)) }

func TestReserveTellsTheGuardFirst(t *testing.T) {
	inBubble(t, one, func(t *testing.T, b *bubble) {
		guard := new(fakeGuard)
		b.guard = guard
		b.startAll(nil)
		reserved := within(t, firstLeader, b.lead(t.Context(), 0, "a")).term.Reserve()
		if told := clock.Time(guard.reserved.Load()).Sub(b.clock()); reserved == 0 || told != reserved {
			t.Errorf("reserved %v, and the guard was told %v", reserved, told)
		}
	})
}

func TestStopTimeIsWhatTheWorkGetsAfterACut(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		b.startAll(func(config *caucus.Config) { config.StopTime = 3 * time.Second })
		first := within(t, 2*firstLeader, b.lead(t.Context(), time.Minute, "a"))
		within(t, time.Second, first.term.Renewed())
		b.isolate("a", true)
		within(t, failover, first.ctx.Done())
		if left := first.term.Remaining(); left != 3*time.Second || first.term.StopTime() != left {
			t.Errorf("%v is left, and the stop time is %v", left, first.term.StopTime())
		}
	})
}

func TestCheckpointPassesToTheNextTerm(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		b.startAll(nil)
		b.join("x", nil)
		first := within(t, firstLeader, b.lead(t.Context(), time.Minute, "x"))
		calls := b.lead(t.Context(), 0, "b")
		if saved, err := first.term.LastCheckpoint(first.ctx); saved != nil || err != nil {
			t.Errorf("at first: %q, %v", saved, err)
		}
		longest := strings.Repeat("x", caucus.MaxCheckpoint)
		wantError(t, first.term.Checkpoint(first.ctx, []byte(longest+"x")), "1025 bytes is over the limit of 1024")
		must(t, first.term.Checkpoint(first.ctx, []byte(longest)))

		b.network.Isolate("x")
		if err := first.term.Checkpoint(t.Context(), []byte("lost")); !errors.Is(err, caucus.ErrTermEnded) || first.term.Valid() {
			t.Errorf("with no answer: %v, and the term is valid: %t", err, first.term.Valid())
		}
		second := within(t, failover, calls)
		for range 2 {
			if saved, err := second.term.LastCheckpoint(second.ctx); string(saved) != longest {
				t.Errorf("got %.20q, %v", saved, err)
			}
			b.network.Reconnect("x") // the write that it still holds must not land now
			time.Sleep(2 * time.Second)
		}
		if at, err := second.term.RecoveredAt(second.ctx); !at.IsZero() || err != nil {
			t.Errorf("recovered at %v, %v", at, err)
		}
	})
}

func TestCheckpointsThatTimeOutDoNotPileUp(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		b.startAll(nil)
		b.join("x", func(config *caucus.Config) { config.RideOut = 10 * time.Second })
		held := within(t, firstLeader, b.lead(t.Context(), 0, "x"))
		b.network.Isolate("x")
		for i := range 200 {
			ctx, cancel := context.WithTimeout(held.ctx, 10*time.Millisecond)
			if err := held.term.Checkpoint(ctx, []byte{byte(i)}); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("write %d: %v", i, err)
			}
			cancel()
		}
		b.network.Reconnect("x")
		// Whatever the node kept lands now, ahead of this read.
		if saved, err := held.term.LastCheckpoint(held.ctx); err != nil || len(saved) != 1 || saved[0] >= 10 {
			t.Errorf("the last write that was kept is number %v; %v", saved, err)
		}
		var writers sync.WaitGroup
		for range 20 {
			writers.Go(func() {
				if err := held.term.Checkpoint(held.ctx, []byte("in turn")); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
	})
}

func TestClientLogsOnlyItsOwnElection(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		var log logBook
		b.startAll(nil)
		client := b.join("x", log.attach)
		within(t, firstLeader, b.lead(t.Context(), 0, "a"))
		within(t, firstLeader, b.leadShards(t.Context(), "billing", 1, 0, "x"))
		time.Sleep(time.Second)
		if text := log.String(); client.Leader().Leader != "a" || strings.Contains(text, "leader=a") || !strings.Contains(text, "election=billing leader=x") {
			t.Errorf("the client sees %+v, and logged:\n%s", client.Leader(), text)
		}
	})
}

func TestBusyWorkPutsOffEveryMove(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		b.startAll(favour("b"))
		first := within(t, firstLeader, b.lead(t.Context(), 0, "a"))
		if !first.term.SetBusy(true) {
			t.Fatal("the term does not go on")
		}
		calls := b.lead(t.Context(), 0, "b", "c")
		if time.Sleep(time.Minute); first.ctx.Err() != nil {
			t.Fatalf("busy work was stopped: %v", context.Cause(first.ctx))
		}
		if first.term.SetBusy(false) {
			t.Error("the move still waits")
		}
		second := within(t, time.Second, calls)
		second.term.SetBusy(true)
		idleAt := time.Now().Add(20 * time.Second)
		time.AfterFunc(time.Until(idleAt), func() { second.term.SetBusy(false) })
		if must(t, b.nodes["a"].Client().Transfer(t.Context(), "c")); time.Now().Before(idleAt) {
			t.Error("the transfer did not wait for the work")
		}
		if third := within(t, time.Second, calls); second.name != "b" || third.name != "c" || second.term.SetBusy(true) {
			t.Errorf("%s led, then %s", second.name, third.name)
		}
	})
}
