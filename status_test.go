package caucus_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/engine"
)

func TestWatchersAgreeSoonAfterACutHeals(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		b.startAll(nil)
		watches := map[string]<-chan caucus.Leadership{}
		for name, node := range b.nodes {
			watches[name] = node.Watch(t.Context())
		}
		calls := b.lead(t.Context(), 0, three...)
		first := within(t, firstLeader, calls)
		time.Sleep(time.Second)
		b.isolate(first.name, true)
		second := within(t, failover, calls)
		time.Sleep(5 * time.Second)
		b.isolate(first.name, false)
		time.Sleep(500 * time.Millisecond)
		for name, watch := range watches {
			var tokens []uint64
			for len(watch) > 0 {
				if change := <-watch; change.Leader != "" {
					tokens = append(tokens, change.Token)
				}
			}
			if tokens = slices.Compact(tokens); len(tokens) != 2 || tokens[0] != first.term.Token() || tokens[1] != second.term.Token() {
				t.Errorf("%s saw tokens %v", name, tokens)
			}
		}
	})
}

func TestSlowWatcherDelaysNothingAndGetsTheLatest(t *testing.T) {
	inBubble(t, one, func(t *testing.T, b *bubble) {
		node := b.start("a", nil)
		ctx, cancel := context.WithCancel(t.Context())
		watch := node.Watch(ctx)
		for range 100 {
			if err := node.Lead(t.Context(), func(context.Context, *caucus.Term) error { return nil }); err != nil {
				t.Fatal(err)
			}
		}
		last := within(t, time.Second, b.lead(t.Context(), 0, "a"))
		cancel()
		var latest caucus.Leadership
		for change := range watch {
			latest = change
		}
		if status := node.Status(); latest.Token != last.term.Token() || len(status.Terms) != 64 || status.Changes[caucus.CauseElected] != 101 {
			t.Errorf("the watcher ended at %+v; %d terms kept, changes %v", latest, len(status.Terms), status.Changes)
		}
	})
}

func TestStatusNamesRelayedLinks(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		b.startAll(favour("a"))
		first := within(t, firstLeader, b.lead(t.Context(), 0, three...))
		time.Sleep(time.Second)
		if status := b.nodes["c"].Status(); !status.Ready || len(status.Succession) != 2 || !strings.Contains(status.Why, "highest priority") {
			t.Errorf("got %+v", status)
		}
		b.network.Cut("a", "c")
		time.Sleep(10 * time.Second)
		status := b.nodes["c"].Status()
		if leader := status.Nodes[0]; first.ctx.Err() != nil || leader.Role != caucus.RoleLeader || !status.Ready {
			t.Errorf("got %+v", status)
		}
		if link := status.Links[1]; link.From != "a" || link.To != "c" || link.State != caucus.LinkRelayed || link.Via[0] != "b" {
			t.Errorf("got %+v", link)
		}
	})
}

func TestStatusSaysWhatIsMissing(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		node := b.start("a", nil)
		b.start("b", func(config *caucus.Config) { config.Secrets = []string{caucus.NewSecret()} })
		time.Sleep(5 * time.Second)
		encoded, err := json.Marshal(node.Status())
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{`{"leader":null,"token":null,`, `waiting for b, c.`, `secret`, `"succession":[]`} {
			if !strings.Contains(string(encoded), want) {
				t.Errorf("no %s in %s", want, encoded)
			}
		}
	})
}

func TestLogSaysOnceWhatIsMissing(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		var log logBook
		node := b.start("a", log.attach)
		b.start("b", nil)
		time.Sleep(time.Minute)
		if err := node.Close(); err != nil {
			t.Fatal(err)
		}
		if text := log.String(); strings.Count(text, "still no leader") != 1 || !strings.Contains(text, "waiting for c") {
			t.Errorf("the log is:\n%s", text)
		}
	})
}

func nodeNamed(t *testing.T, status caucus.Status, name string) caucus.NodeStatus {
	t.Helper()
	i := slices.IndexFunc(status.Nodes, func(node caucus.NodeStatus) bool { return node.Name == name })
	if i < 0 {
		t.Fatalf("no %s in %+v", name, status.Nodes)
	}
	return status.Nodes[i]
}

func TestDeadLeaderIsUnreachableLongBeforeItsLeaseEnds(t *testing.T) {
	for _, leader := range []string{"a", "x"} {
		inBubble(t, three, func(t *testing.T, b *bubble) {
			long := func(config *caucus.Config) { config.Lease = 15 * time.Second }
			b.startAll(long)
			b.join("x", long)
			within(t, 2*firstLeader, b.lead(t.Context(), 0, leader))
			b.lead(t.Context(), 0, "b")
			time.Sleep(2 * time.Second)
			if status := b.nodes["c"].Status(); !status.Ready || status.Lease < 15000 || status.RideOut < 10000 {
				t.Errorf("got %+v", status)
			}
			b.network.Isolate(leader)
			time.Sleep(1300 * time.Millisecond) // as long as status --wait insists on
			for range 12 {
				if status := b.nodes["c"].Status(); status.Ready || status.Leader != leader || nodeNamed(t, status, leader).Role != caucus.RoleUnreachable {
					t.Fatalf("got %+v", status)
				}
				time.Sleep(time.Second)
			}
		})
	}
}

func TestClientsStatusIsAMembersWithItsOwnFigures(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		b.startAll(nil)
		x := b.join("x", func(config *caucus.Config) { config.RideOut, config.Advertise = 3*time.Second, "x:80" })
		b.join("sick", func(config *caucus.Config) {
			config.Health = func(context.Context) error { return errors.New("disk full") }
		})
		b.leadShards(t.Context(), "orders", 3, 0, "x", "sick")
		time.Sleep(5 * time.Second)
		b.network.Isolate("a") // the one address that it was given
		time.Sleep(5 * time.Second)
		status := x.Shards("orders", 3).Status()
		if status.Node != "x" || status.Held != 3 || status.RideOut < 3000 || len(status.Owners) != 3 || status.Owners[2].Advertise != "x:80" {
			t.Errorf("got %+v", status)
		}
		if seen := b.nodes["b"].Shards("orders", 3).Status(); seen.RideOut != 3000 || b.nodes["b"].Status().RideOut != 750 {
			t.Errorf("a member says that the terms ride out %v ms", seen.RideOut)
		}
		if sick := nodeNamed(t, status, "sick"); !sick.Client || sick.Role != caucus.RoleUnhealthy || sick.Unhealthy != "disk full" {
			t.Errorf("got %+v", sick)
		}
		encoded, err := json.Marshal(x.Status())
		must(t, err)
		if want := `"elections":[{"name":"orders","shards":3,"holders":{"x":3},`; !strings.Contains(string(encoded), want) || strings.Contains(string(encoded), "owners") {
			t.Errorf("no %s, or owners that nobody asked for, in %s", want, encoded)
		}
		b.network.Isolate("x")
		if status := x.Status(); status.Ready || status.Why == "" {
			t.Errorf("got %+v", status)
		}
	})
}

func TestStatusSaysWhoHasGoneToTheBack(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		b.startAll(favour("a"))
		within(t, 10*time.Second, b.lead(t.Context(), 0, "b")) // an election with no candidate forgets its failures
		for range 2 {
			wantError(t, b.nodes["a"].Lead(t.Context(), func(context.Context, *caucus.Term) error { return errors.New("no such file") }), "no such file")
			time.Sleep(time.Second)
		}
		status := b.nodes["c"].Status()
		if got := nodeNamed(t, status, "a").Demotion; got == nil || got.Failures != 2 || got.Detail != "no such file" || status.Totals.Demotions != 1 {
			t.Errorf("got %+v, and totals %+v", got, status.Totals)
		}
	})
}

func TestStatusStaysSmallAmongManyElections(t *testing.T) {
	inBubble(t, one, func(t *testing.T, b *bubble) {
		const count = 4200
		node, began := b.start("a", nil), make(chan bool, count)
		for i := range count {
			go func() {
				_ = node.Election(fmt.Sprint("e", i)).Lead(t.Context(), func(ctx context.Context, term *caucus.Term) error {
					began <- true
					return idle(ctx, term)
				})
			}()
		}
		for range count {
			within(t, time.Minute, began)
		}
		time.Sleep(time.Second)
		status, err := node.Client().Status(t.Context())
		if err != nil || len(status.Elections) != 4096 || status.Totals.Elections != count || status.Nodes[0].Held != count || !status.Ready {
			t.Errorf("%d elections are listed, with totals %+v and nodes %+v: %v", len(status.Elections), status.Totals, status.Nodes, err)
		}
	})
}

func TestClientThatIsTurnedAwaySaysWhy(t *testing.T) {
	for want, change := range map[string]func(*caucus.Config){
		"has another secret":    func(c *caucus.Config) { c.Secrets = []string{caucus.NewSecret()} },
		"is in another cluster": func(c *caucus.Config) { c.Cluster = "other" },
	} {
		inBubble(t, one, func(t *testing.T, b *bubble) {
			b.startAll(nil)
			client := b.join("x", change)
			time.Sleep(5 * time.Second)
			if status := client.Status(); !strings.Contains(status.Why, want) || !strings.Contains(status.Missing, want) {
				t.Errorf("got %q and %q, want %q in both", status.Why, status.Missing, want)
			}
		})
	}
}

func TestStatusOfAnEmptyEngineSaysSo(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, b *bubble) {
		node := b.startWith(caucus.Config{Name: "a", Engine: new(engine.Memory)}, nil)
		status, err := node.Client().Status(t.Context())
		if err != nil || !strings.Contains(status.Why, "there is no record in memory;") {
			t.Errorf("got %q, %v", status.Why, err)
		}
	})
}
