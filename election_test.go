package caucus_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caucus/caucus"
)

func holders(node *caucus.Node) map[string]int {
	total := map[string]int{}
	for _, e := range node.Status().Elections {
		for name, count := range e.Holders {
			total[name] += count
		}
	}
	return total
}

func wantHolders(t *testing.T, node *caucus.Node, want map[string]int) {
	t.Helper()
	if got := holders(node); !maps.Equal(got, want) {
		t.Errorf("the holders are %v, want %v", got, want)
	}
}

func TestShardsSpreadAndNeverHaveTwoOwners(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		const count = 12
		b.startAll(nil)
		var (
			owners [count]atomic.Pointer[caucus.Term]
			terms  atomic.Int32
		)
		join := func(name string) {
			shards := b.join(name, nil).Shards("orders", count)
			go func() {
				_ = shards.Lead(t.Context(), func(ctx context.Context, term *caucus.Term) error {
					terms.Add(1)
					if last := owners[term.Shard()].Swap(term); last != nil && (last.Valid() || last.Token() >= term.Token()) {
						t.Errorf("shard %d: token %d began while %d was valid: %t", term.Shard(), term.Token(), last.Token(), last.Valid())
					}
					if shards.Term(term.Shard()) != term || shards.Owner(term.Shard()).Token != term.Token() || term.Election() != "orders" {
						t.Errorf("the node names %+v for token %d", shards.Owner(term.Shard()), term.Token())
					}
					<-ctx.Done()
					time.Sleep(50 * time.Millisecond)
					return nil
				})
			}()
		}
		join("x")
		join("y")
		time.Sleep(10 * time.Second)
		wantHolders(t, b.nodes["a"], map[string]int{"x": 6, "y": 6})
		terms.Store(0)
		join("z")
		time.Sleep(10 * time.Second)
		wantHolders(t, b.nodes["a"], map[string]int{"x": 4, "y": 4, "z": 4})
		b.network.Isolate("x")
		time.Sleep(5 * time.Second)
		wantHolders(t, b.nodes["a"], map[string]int{"y": 6, "z": 6})
		if terms.Load() != 8 {
			t.Errorf("%d shards moved, want 4 and 4", terms.Load())
		}
	})
}

func TestOneShardsResultEndsLeadOnceTheOthersHaveStopped(t *testing.T) {
	inBubble(t, one, func(t *testing.T, b *bubble) {
		var running atomic.Int32
		broken := errors.New("broken")
		err := b.start("a", nil).Shards("orders", 8).Lead(t.Context(), func(ctx context.Context, term *caucus.Term) error {
			running.Add(1)
			defer running.Add(-1)
			if time.Sleep(time.Second); term.Shard() == 5 {
				return broken
			}
			<-ctx.Done()
			time.Sleep(time.Second)
			return errors.New("stopped")
		})
		if !errors.Is(err, broken) || running.Load() != 0 {
			t.Errorf("got %v, with %d still running", err, running.Load())
		}
	})
}

func TestBadElectionsAreRefusedByName(t *testing.T) {
	inBubble(t, one, func(t *testing.T, b *bubble) {
		node := b.start("a", nil)
		for want, lead := range map[string]func(context.Context, func(context.Context, *caucus.Term) error) error{
			"name is empty":    node.Election("").Lead,
			`"a b"`:            node.Election("a b").Lead,
			`"*"`:              node.Election("*").Lead,
			"limit of 128":     node.Election(strings.Repeat("x", 129)).Lead,
			"group's name":     node.Election("e").InGroup("\n").Lead,
			"0 shards":         node.Shards("e", 0).Lead,
			"-1 shards":        node.Shards("e", -1).Lead,
			"from 1 to 4096":   node.Shards("e", 4097).Lead,
			"e: 1099511627776": node.Shards("e", 1<<40).Lead,
		} {
			err := lead(t.Context(), idle)
			if wantError(t, err, want); !errors.Is(err, caucus.ErrConfig) {
				t.Errorf("%v does not match ErrConfig", err)
			}
		}
		if _, open := <-node.Shards("e", -1).Watch(t.Context()); open || node.Election("a b").Leader().Leader != "" || node.Shards("e", 2).Term(9) != nil {
			t.Error("an election that cannot exist has news")
		}
		within(t, firstLeader, b.leadShards(t.Context(), "orders", 4, 0, "a"))
		x := b.join("x", nil)
		wantError(t, x.Shards("orders", 5).Lead(t.Context(), idle), "has 4 shards, not 5")
		wantError(t, x.Election("orders").Lead(t.Context(), idle), "has 4 shards, not 1")
	})
}

func TestClientsThatShareANameAreTwoCandidates(t *testing.T) {
	inBubble(t, one, func(t *testing.T, b *bubble) {
		b.startAll(nil)
		twins := []*caucus.Node{b.join("x", nil), b.join("x", nil)}
		for _, node := range twins {
			go func() { _ = node.Shards("orders", 4).Lead(t.Context(), idle) }()
		}
		time.Sleep(10 * time.Second)
		if first, second := twins[0].Status().Held, twins[1].Status().Held; first != 2 || second != 2 {
			t.Errorf("they hold %d and %d", first, second)
		}
	})
}

func TestGroupIsSpreadAndShowsItsCheckpoints(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		b.startAll(nil)
		for _, node := range b.nodes {
			for job := range 6 {
				go func() {
					_ = node.Election(fmt.Sprint("job", job)).InGroup("jobs").Lead(t.Context(), func(ctx context.Context, term *caucus.Term) error {
						return errors.Join(term.Checkpoint(ctx, []byte(term.Election())), idle(ctx, term))
					})
				}()
			}
			time.Sleep(5 * time.Second)
		}
		wantHolders(t, b.nodes["a"], map[string]int{"a": 2, "b": 2, "c": 2})
		for _, e := range b.nodes["a"].Status().Elections {
			if e.Group != "jobs" || string(e.Checkpoint) != e.Name {
				t.Errorf("got %+v", e)
			}
		}
	})
}

func TestClientKnowsALeaderAtTheFirstAskingAndForgetsItInTime(t *testing.T) {
	inBubble(t, one, func(t *testing.T, b *bubble) {
		b.start("a", func(config *caucus.Config) { config.Advertise = "a:80" })
		x := b.join("x", nil)
		first := within(t, firstLeader, b.leadShards(t.Context(), "billing", 1, 0, "a"))
		time.Sleep(time.Second)
		for range 2 {
			if got := x.Election("billing").Leader(); got.Leader != "a" || got.Token != first.term.Token() || got.Advertise != "a:80" {
				t.Errorf("got %+v", got)
			}
			time.Sleep(2*time.Minute + time.Second)
			if followed := caucus.Followed(x); len(followed) != 1 {
				t.Errorf("it still follows %v", followed)
			}
		}
	})
}

func TestSlowWatcherOfShardsEndsUpWithEveryOwner(t *testing.T) {
	inBubble(t, one, func(t *testing.T, b *bubble) {
		const count = 50
		node := b.start("a", nil)
		b.join("x", nil)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		watch := b.join("watcher", nil).Shards("orders", count).Watch(ctx)
		for _, name := range []string{"a", "x"} {
			b.leadShards(t.Context(), "orders", count, 0, name)
			time.Sleep(10 * time.Second)
		}
		var tokens [count]uint64
		for change := range watch {
			tokens[change.Shard] = change.Token
		}
		for _, owner := range node.Shards("orders", count).Status().Owners {
			if owner.Token == 0 || tokens[owner.Shard] != owner.Token {
				t.Errorf("the watcher has token %d for %+v", tokens[owner.Shard], owner)
			}
		}
	})
}

var lockSerial atomic.Int64

// takeDistinct takes and releases so many elections, from 64 callers.
func takeDistinct(tb testing.TB, node *caucus.Node, count int) {
	tb.Helper()
	var (
		callers sync.WaitGroup
		left    atomic.Int64
	)
	left.Store(int64(count))
	for range 64 {
		callers.Go(func() {
			for left.Add(-1) >= 0 {
				if err := node.Election(fmt.Sprint("lock/", lockSerial.Add(1))).Lead(tb.Context(), func(context.Context, *caucus.Term) error { return nil }); err != nil {
					tb.Error(err)
				}
			}
		})
	}
	callers.Wait()
}

func TestElectionsThatAreDoneWithLeaveNothingBehind(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		b.startAll(nil)
		x := b.join("x", nil)
		time.Sleep(5 * time.Second)
		before := runtime.NumGoroutine()
		ctx, cancel := context.WithCancel(t.Context())
		x.Election("watched").Watch(ctx)
		x.Shards("sharded", 9).Watch(ctx)
		takeDistinct(t, x, 1000)
		cancel()
		time.Sleep(time.Second)
		if followed, more := caucus.Followed(x), runtime.NumGoroutine()-before; !slices.Equal(followed, []string{caucus.DefaultElection}) || more > 5 {
			t.Errorf("the node follows %v, with %d more goroutines", followed, more)
		}
		wantHolders(t, b.nodes["a"], map[string]int{})
		if totals := b.nodes["a"].Status().Totals; totals.Elections != 0 {
			t.Errorf("got %+v", totals)
		}
	})
}

func solo(b *testing.B) *caucus.Node {
	b.Helper()
	node, err := caucus.Start(b.Context(), caucus.Config{Solo: true, RideOut: time.Minute})
	must(b, err)
	b.Cleanup(func() { must(b, node.Close()) })
	return node
}

func BenchmarkDistinctElections(b *testing.B) {
	node := solo(b)
	b.ReportAllocs()
	b.ResetTimer()
	takeDistinct(b, node, b.N)
}

func BenchmarkStatusOfAllShards(b *testing.B) {
	const elections, shards = 25, 4000
	node := solo(b)
	var begun sync.WaitGroup
	begun.Add(elections * shards)
	for i := range elections {
		go func() {
			_ = node.Shards(fmt.Sprint("e", i), shards).Lead(b.Context(), func(ctx context.Context, term *caucus.Term) error {
				begun.Done()
				return idle(ctx, term)
			})
		}()
	}
	begun.Wait()
	for b.Loop() {
		node.Status()
	}
}
