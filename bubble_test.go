package caucus_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/inject"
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
	if change != nil {
		change(&config)
	}
	source := func() clock.Time { return b.clock().Add(time.Duration(b.slept.Load())) }
	node, err := caucus.Start(inject.With(b.t.Context(), inject.Parts{Clock: source, Isolated: true, NoDisk: true}), config)
	if err != nil {
		b.t.Fatal(err)
	}
	b.nodes[name] = node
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
	calls := make(chan call, 100)
	var leads sync.WaitGroup
	for _, name := range names {
		node := b.nodes[name]
		leads.Go(func() {
			_ = node.Lead(ctx, func(ctx context.Context, term *caucus.Term) error {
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
