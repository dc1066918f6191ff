package caucus_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/inject"
	"github.com/caucus/caucus/internal/job/proof"
	"github.com/caucus/caucus/internal/testkit/wan"
)

// bubble is a cluster of real nodes, with QUIC and all, on fake time and an emulated network.
// synctest fails the test if a goroutine outlives the nodes' Close.
type bubble struct {
	t       *testing.T
	network *wan.Network
	names   []string
	secret  string
	nodes   map[string]*caucus.Node
	// slept is added to every node's clock, as a suspend would be.
	slept atomic.Int64
	clock clock.Source
	guard proof.Guard
}

func inBubble(t *testing.T, names []string, test func(*testing.T, *bubble)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := &bubble{
			t: t, network: wan.New(1), names: names, secret: caucus.NewSecret(),
			nodes: map[string]*caucus.Node{}, clock: clock.Runtime(),
		}
		for _, from := range names {
			for _, to := range names {
				b.network.SetDelay(from, to, time.Millisecond)
			}
		}
		test(t, b)
	})
}

func (b *bubble) start(name string, change func(*caucus.Config)) *caucus.Node {
	b.t.Helper()
	config := caucus.Config{
		Name: name, Peers: b.network.Peers(b.names...), Secrets: []string{b.secret}, DataDir: name, Conn: b.network.Listen(name),
	}
	return b.startWith(config, change)
}

// join starts a client, which knows only the first member's address.
func (b *bubble) join(name string, change func(*caucus.Config)) *caucus.Node {
	b.t.Helper()
	for _, member := range b.names {
		b.network.SetDelay(name, member, time.Millisecond)
		b.network.SetDelay(member, name, time.Millisecond)
	}
	return b.startWith(caucus.Config{
		Name: name, Join: []string{b.network.Addr(b.names[0])}, Secrets: []string{b.secret}, Conn: b.network.Open(name),
	}, change)
}

func (b *bubble) startWith(config caucus.Config, change func(*caucus.Config)) *caucus.Node {
	b.t.Helper()
	if change != nil {
		change(&config)
	}
	source := func() clock.Time { return b.clock().Add(time.Duration(b.slept.Load())) }
	node, err := caucus.Start(inject.With(b.t.Context(), inject.Parts{Clock: source, Isolated: true, NoDisk: true, Guard: b.guard}), config)
	if err != nil {
		b.t.Fatal(err)
	}
	b.nodes[config.Name] = node
	b.t.Cleanup(func() {
		if err := node.Close(); err != nil {
			b.t.Error(err)
		}
	})
	return node
}

func (b *bubble) startAll(change func(*caucus.Config)) {
	b.t.Helper()
	for _, name := range b.names {
		b.start(name, change)
	}
}

func (b *bubble) isolate(name string, cut bool) {
	set := b.network.Heal
	if cut {
		set = b.network.Cut
	}
	for _, other := range b.names {
		set(name, other)
		set(other, name)
	}
}

// call is one call of a node's work.
type call struct {
	name  string
	ctx   context.Context
	term  *caucus.Term
	began time.Time
}

// lead makes the named nodes stand, with work that runs until it is told to stop, and then linger.
func (b *bubble) lead(ctx context.Context, linger time.Duration, names ...string) <-chan call {
	return b.leadShards(ctx, caucus.DefaultElection, 1, linger, names...)
}

func (b *bubble) leadShards(ctx context.Context, election string, count int, linger time.Duration, names ...string) <-chan call {
	calls := make(chan call, 100*count)
	var leads sync.WaitGroup
	for _, name := range names {
		shards := b.nodes[name].Shards(election, count)
		leads.Go(func() {
			_ = shards.Lead(ctx, func(ctx context.Context, term *caucus.Term) error {
				calls <- call{name, ctx, term, time.Now()}
				<-ctx.Done()
				time.Sleep(linger)
				return ctx.Err()
			})
		})
	}
	b.t.Cleanup(leads.Wait)
	return calls
}

func within[T any](t *testing.T, limit time.Duration, values <-chan T) T {
	t.Helper()
	select {
	case value := <-values:
		return value
	case <-time.After(limit):
		t.Fatalf("nothing came within %v", limit)
		panic("unreachable")
	}
}

func idle(ctx context.Context, _ *caucus.Term) error { <-ctx.Done(); return nil }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

// logBook keeps what a node logs.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBook) attach(config *caucus.Config) {
	config.Logger = slog.New(slog.NewTextHandler(l, nil))
}

func (l *logBook) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
