package caucus_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/inject"
)

var (
	one   = []string{"a"}
	three = []string{"a", "b", "c"}
)

const (
	firstLeader = 3 * time.Second
	failover    = 1100 * time.Millisecond
)

func favour(name string) func(*caucus.Config) {
	return func(config *caucus.Config) {
		if config.Name == name {
			config.Priority = 1
		}
	}
}

func TestLostTermEndsBeforeTheNextAndTheNodeStandsAgain(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		b.startAll(favour("a"))
		calls := b.lead(t.Context(), time.Second, three...)
		first := within(t, firstLeader, calls)
		time.Sleep(time.Second)
		b.isolate("a", true)
		within(t, failover, first.ctx.Done())
		if cause := context.Cause(first.ctx); !first.term.Valid() || !errors.Is(cause, caucus.ErrTermEnded) {
			t.Errorf("when told to stop: valid %v, cause %v", first.term.Valid(), cause)
		}
		second := within(t, failover, calls)
		if first.term.Valid() || second.term.Token() <= first.term.Token() {
			t.Errorf("token %d, valid %v; then token %d", first.term.Token(), first.term.Valid(), second.term.Token())
		}
		b.isolate("a", false)
		if third := within(t, 15*time.Second, calls); third.name != "a" || b.nodes["a"].Leader().Cause != caucus.CausePriority {
			t.Errorf("%s leads: %+v", third.name, b.nodes["a"].Leader())
		}
	})
}

func TestLeadReturnsWhatTheWorkReturns(t *testing.T) {
	inBubble(t, one, func(t *testing.T, b *bubble) {
		node := b.start("a", nil)
		var last *caucus.Term
		for _, want := range []error{nil, errors.New("broken"), context.Canceled} {
			got := node.Lead(t.Context(), func(_ context.Context, term *caucus.Term) error {
				if last != nil && term.Token() <= last.Token() {
					t.Errorf("token %d after %d", term.Token(), last.Token())
				}
				last = term
				return want
			})
			if !errors.Is(got, want) || last.Valid() {
				t.Errorf("got %v, want %v; the term is valid: %v", got, want, last.Valid())
			}
		}
	})
}

func TestAnyErrorAfterBeingToldToStopIsLoggedAndTheNodeStandsAgain(t *testing.T) {
	inBubble(t, one, func(t *testing.T, b *bubble) {
		b.startAll(nil)
		var log logBook
		node, calls := b.join("x", log.attach), 0
		must(t, node.Lead(t.Context(), func(ctx context.Context, _ *caucus.Term) error {
			if calls++; calls > 1 {
				return nil
			}
			b.network.Isolate("x")
			defer b.network.Reconnect("x")
			<-ctx.Done()
			return sql.ErrTxDone
		}))
		if synctest.Wait(); calls != 2 || !strings.Contains(log.String(), sql.ErrTxDone.Error()) {
			t.Errorf("%d calls, and the log is:\n%s", calls, &log)
		}
	})
}

type contextKey struct{}

func TestWorkHasTheValuesAndTheDeadlineOfLeadsContext(t *testing.T) {
	inBubble(t, one, func(t *testing.T, b *bubble) {
		ctx, cancel := context.WithTimeout(context.WithValue(t.Context(), contextKey{}, "kept"), time.Minute)
		defer cancel()
		err := b.start("a", nil).Lead(ctx, func(ctx context.Context, _ *caucus.Term) error {
			<-ctx.Done()
			if _, set := ctx.Deadline(); !set || ctx.Value(contextKey{}) != "kept" || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
				t.Errorf("deadline set: %t, value %v, error %v", set, ctx.Value(contextKey{}), ctx.Err())
			}
			return errors.New("could not flush")
		})
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestPanicInTheWorkReachesTheCallerAndReleasesTheTerm(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		b.startAll(nil)
		var calls <-chan call
		defer func() {
			if got := recover(); got != "broken" {
				t.Errorf("recovered %v", got)
			}
			within(t, 20*time.Millisecond, calls)
		}()
		_ = b.nodes["a"].Lead(t.Context(), func(context.Context, *caucus.Term) error {
			calls = b.lead(t.Context(), 0, "b")
			time.Sleep(time.Second)
			panic("broken")
		})
	})
}

// shortJob runs on every member in turn, and each closes once its own run is over.
func shortJob(t *testing.T, b *bubble, length time.Duration, afterLead func(*caucus.Node)) {
	b.startAll(nil)
	var members sync.WaitGroup
	for name, node := range b.nodes {
		members.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			defer node.Close()
			defer afterLead(node)
			if err := node.Lead(ctx, func(ctx context.Context, _ *caucus.Term) error {
				if !clock.Sleep(ctx, length) {
					t.Errorf("the run on %s was cut short: %v", name, context.Cause(ctx))
				}
				return nil
			}); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
	began := time.Now()
	if members.Wait(); time.Since(began) > 3*length+5*time.Second {
		t.Errorf("the members took %v to leave", time.Since(began))
	}
}

func TestMemberWhoseWorkIsDoneDoesNotCutTheLastRunShort(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) { shortJob(t, b, 2*time.Second, func(*caucus.Node) {}) })
	inBubble(t, three, func(t *testing.T, b *bubble) {
		shortJob(t, b, 30*time.Second, func(node *caucus.Node) { node.Linger(t.Context()) })
	})
}

func TestValidIsRightAfterASuspend(t *testing.T) {
	inBubble(t, one, func(t *testing.T, b *bubble) {
		calls := 0
		err := b.start("a", nil).Lead(t.Context(), func(_ context.Context, term *caucus.Term) error {
			if calls++; calls == 1 {
				b.slept.Add(int64(time.Minute))
				if term.Valid() {
					t.Error("the term outlived a suspend")
				}
			}
			return nil
		})
		if err != nil || calls != 2 {
			t.Errorf("got %v after %d calls, want the node to stand again once", err, calls)
		}
	})
}

func TestSuccessorStartsOnlyAfterTheWorkHasReturned(t *testing.T) {
	for name, test := range map[string]struct{ linger, atLeast, atMost time.Duration }{
		"slow":    {2 * time.Second, 2 * time.Second, 2020 * time.Millisecond},
		"endless": {time.Minute, 10 * time.Second, 10*time.Second + failover},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, three, func(t *testing.T, b *bubble) {
				b.startAll(nil)
				ctx, cancel := context.WithCancel(t.Context())
				first := within(t, firstLeader, b.lead(ctx, test.linger, "a"))
				calls := b.lead(t.Context(), 0, "b")
				time.Sleep(time.Second)
				cancel()
				time.Sleep(test.atLeast - time.Millisecond)
				if !first.term.Valid() || len(calls) > 0 {
					t.Error("the lease was not kept while the work stopped")
				}
				if within(t, test.atMost-test.atLeast, calls); first.term.Valid() {
					t.Error("both terms are valid")
				}
			})
		})
	}
}

func TestReleaseWaitsOutAReservation(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		b.startAll(nil)
		ctx, cancel := context.WithCancel(t.Context())
		first := within(t, firstLeader, b.lead(ctx, 0, "a"))
		calls := b.lead(t.Context(), 0, "b")
		time.Sleep(time.Second)
		reserved := b.nodes["a"].Term().Reserve()
		until := time.Now().Add(reserved)
		cancel()
		second := within(t, time.Second, calls)
		if reserved < 300*time.Millisecond || second.began.Before(until) || first.term.Reserve() != 0 {
			t.Errorf("reserved %v, and the next term began %v before its end", reserved, until.Sub(second.began))
		}
	})
}

func TestCloseEndsLeadAndHandsOver(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		b.startAll(nil)
		node, results, leading := b.nodes["a"], make(chan error), make(chan bool)
		work := func(ctx context.Context, _ *caucus.Term) error { leading <- true; <-ctx.Done(); return ctx.Err() }
		go func() { results <- node.Lead(t.Context(), work) }()
		within(t, firstLeader, leading)
		if err := node.Lead(t.Context(), work); err == nil || !strings.Contains(err.Error(), "another call") {
			t.Errorf("a second Lead gave %v", err)
		}
		calls := b.lead(t.Context(), 0, "b")
		time.Sleep(time.Second)
		b.isolate("c", true) // so that the election needs the leaving node's vote
		closing := time.Now()
		if err := node.Close(); err != nil {
			t.Error(err)
		}
		if took := within(t, time.Second, calls).began.Sub(closing); took > 20*time.Millisecond {
			t.Errorf("the handover took %v", took)
		}
		if err := errors.Join(<-results, node.Lead(t.Context(), work)); err.Error() != "the node is closed\nthe node is closed" {
			t.Errorf("got %v", err)
		}
	})
}

func TestCloseMayBeCalledTwiceAtOnceOnFakeTime(t *testing.T) {
	inBubble(t, one, func(t *testing.T, b *bubble) {
		node := b.start("a", nil)
		first := within(t, firstLeader, b.lead(t.Context(), time.Second, "a"))
		var closing sync.WaitGroup
		for range 2 {
			closing.Go(func() {
				if err := node.Close(); err != nil || first.term.Valid() {
					t.Errorf("got %v, and the term is valid: %t", err, first.term.Valid())
				}
			})
		}
		closing.Wait()
	})
}

func TestNodeThatAUserStartsOnFakeTimeLeads(t *testing.T) {
	for _, config := range []caucus.Config{{Solo: true}, {Name: "a", Engine: new(engine.Memory)}} {
		synctest.Test(t, func(t *testing.T) {
			node, err := caucus.Start(t.Context(), config)
			must(t, err)
			defer func() { must(t, node.Close()) }()
			ctx, cancel := context.WithTimeout(t.Context(), anyEngineLeads)
			defer cancel()
			must(t, node.Lead(ctx, func(ctx context.Context, term *caucus.Term) error { return term.Checkpoint(ctx, []byte("led")) }))
		})
	}
}

func TestStandbyRefusesNilWorkAtOnce(t *testing.T) {
	inBubble(t, one, func(t *testing.T, b *bubble) {
		b.startAll(nil)
		within(t, firstLeader, b.lead(t.Context(), 0, "a"))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantError(t, b.join("x", nil).Lead(ctx, nil), "the work is nil")
	})
}

func TestUnfitLeaderIsReplacedAndReturnsAfterTwoPasses(t *testing.T) {
	for name, check := range map[string]func(context.Context) error{
		"fails": func(context.Context) error { return errors.New("sick") },
		"hangs": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, three, func(t *testing.T, b *bubble) {
				var sick atomic.Bool
				b.startAll(func(config *caucus.Config) {
					favour("a")(config)
					config.Health = func(ctx context.Context) error {
						if config.Name == "a" && sick.Load() {
							return check(ctx)
						}
						return nil
					}
				})
				calls := b.lead(t.Context(), 0, three...)
				first := within(t, firstLeader, calls)
				sick.Store(true)
				time.Sleep(2 * time.Second)
				if first.name != "a" || first.ctx.Err() != nil {
					t.Fatalf("%s led, and after two failures: %v", first.name, first.ctx.Err())
				}
				second := b.nodes[within(t, 2*time.Second+failover, calls).name]
				if second.Name() == "a" || second.Leader().Cause != caucus.CauseHealth || second.Leader().Detail == "" {
					t.Errorf("got %+v", second.Leader())
				}
				sick.Store(false)
				if third := within(t, 15*time.Second, calls); third.name != "a" {
					t.Errorf("%s leads", third.name)
				}
			})
		})
	}
}

func TestTokensRiseFromOneDisklessRunToTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last uint64
		for range 3 {
			node, err := caucus.Start(inject.With(t.Context(), inject.Parts{Clock: clock.Runtime()}), caucus.Config{Solo: true})
			for i := 0; i < 100 && err == nil; i++ {
				err = node.Lead(t.Context(), func(_ context.Context, term *caucus.Term) error {
					if term.Token() <= last {
						return fmt.Errorf("token %d after %d", term.Token(), last)
					}
					last = term.Token()
					return nil
				})
			}
			if err := errors.Join(err, node.Close()); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestValidAllocatesNothing(t *testing.T) {
	whileLeading(t, func(term *caucus.Term) {
		if allocations := testing.AllocsPerRun(100, func() { term.Valid() }); allocations != 0 {
			t.Errorf("%v allocations", allocations)
		}
	})
}

func BenchmarkValid(b *testing.B) {
	whileLeading(b, func(term *caucus.Term) {
		b.ReportAllocs()
		for b.Loop() {
			term.Valid()
		}
	})
}

func whileLeading(tb testing.TB, work func(*caucus.Term)) {
	tb.Helper()
	node, err := caucus.Start(tb.Context(), caucus.Config{Solo: true, Lease: time.Minute})
	if err != nil {
		tb.Fatal(err)
	}
	err = node.Lead(tb.Context(), func(_ context.Context, term *caucus.Term) error { work(term); return nil })
	if err := errors.Join(err, node.Close()); err != nil {
		tb.Error(err)
	}
}

func TestThirtyMembersElectAndFailOver(t *testing.T) {
	names := make([]string, 30)
	for i := range names {
		names[i] = fmt.Sprint("n", i)
	}
	inBubble(t, names, func(t *testing.T, b *bubble) {
		b.startAll(nil)
		calls := b.lead(t.Context(), 0, names...)
		first := within(t, 10*time.Second, calls)
		b.network.Isolate(first.name)
		defer b.network.Reconnect(first.name)
		if second := within(t, 2*failover, calls); first.term.Valid() || second.term.Token() <= first.term.Token() {
			t.Errorf("token %d, valid %v; then token %d", first.term.Token(), first.term.Valid(), second.term.Token())
		}
	})
}
