package caucus_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus"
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
			if len(tokens) != 2 || tokens[0] != first.term.Token() || tokens[1] != second.term.Token() {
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
		if status := node.Status(); latest.Token != last.term.Token() || len(status.Terms) != 64 || status.Changes[caucus.CauseResigned] != 100 {
			t.Errorf("the watcher ended at %+v; %d terms kept, changes %v", latest, len(status.Terms), status.Changes)
		}
	})
}

func TestStatusNamesRelayedLinksAndAStalledDisk(t *testing.T) {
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
		if leader := status.Nodes[0]; first.ctx.Err() != nil || leader.Role != caucus.RoleLeader || leader.Trouble != "its disk is stalled" || status.Ready {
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
		var log strings.Builder
		node := b.start("a", func(config *caucus.Config) { config.Logger = slog.New(slog.NewTextHandler(&log, nil)) })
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
