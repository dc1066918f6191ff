package conformance

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/inject"
)

// TestInMemory runs the servers' suite on fake time, with holders that renew by writing and by confirming.
func TestInMemory(t *testing.T) {
	t.Parallel()
	for kind, confirms := range map[string]bool{"writes": false, "confirms": true} {
		for name, test := range hostedSuite() {
			t.Run(kind+"/"+name, func(t *testing.T) {
				t.Parallel()
				server := &engine.Memory{Confirms: confirms}
				onFakeTime(t, backend{lease: suiteLease, engine: func(testing.TB, string) caucus.Engine { return server }}, test)
			})
		}
	}
}

func TestCloseWaitsForASlowServerAndNotForALostOne(t *testing.T) {
	server := new(engine.Memory)
	onFakeTime(t, backend{lease: suiteLease, engine: func(testing.TB, string) caucus.Engine { return server }}, func(t *testing.T, g *group) {
		g.candidates("a")
		g.nextOf("a")
		g.stand(g.start("b", withLease(time.Hour)))
		g.close("a")
		second := g.nextOf("b")
		g.candidates("c")
		g.stays(second, time.Second)
		time.AfterFunc(4*time.Second, g.cut("b"))
		g.close("b")
		g.nextOf("c") // and not in an hour

		g.cut("c")
		g.sleep(2 * suiteLease)
		began := time.Now()
		if g.close("c"); time.Since(began) > 0 {
			t.Errorf("Close took %v", time.Since(began))
		}
	})
}

// The nodes use the engine directly. The bubble fails the test if Close leaves a goroutine.
func TestEachLeavingNodeHandsOver(t *testing.T) {
	for _, confirms := range []bool{false, true} {
		for name, shards := range map[string]int{caucus.DefaultElection: 1, "orders": 6} {
			t.Run(fmt.Sprintf("%s/confirms=%v", name, confirms), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { handOver(t, &engine.Memory{Confirms: confirms}, name, shards) })
			})
		}
	}
}

func handOver(t *testing.T, server engine.Engine, name string, shards int) {
	ctx := inject.With(t.Context(), inject.Parts{Clock: clock.Runtime()})
	var mu sync.Mutex
	terms := map[int]int{}
	count := func(ctx context.Context, term *caucus.Term) error {
		saved, err := term.LastCheckpoint(ctx)
		if err != nil {
			return err
		}
		mu.Lock()
		if earlier, _ := strconv.Atoi(string(saved)); earlier != terms[term.Shard()] {
			t.Errorf("shard %d has the checkpoint %q after %d terms", term.Shard(), saved, terms[term.Shard()])
		}
		terms[term.Shard()]++
		next := strconv.Itoa(terms[term.Shard()])
		mu.Unlock()
		err = term.Checkpoint(context.WithoutCancel(ctx), []byte(next))
		<-ctx.Done()
		return err
	}
	nodes := map[string]*caucus.Node{}
	for _, node := range []string{"a", "b", "c"} {
		logger := slog.New(slog.NewTextHandler(t.Output(), nil)).With("node", node)
		started, err := caucus.Start(ctx, caucus.Config{Name: node, Engine: server, Logger: logger})
		must(t, err)
		defer started.Close()
		nodes[node] = started
		go func() { _ = started.Shards(name, shards).Lead(ctx, count) }()
	}
	client := caucus.Client{Engine: server, Election: name}
	for time.Sleep(15 * time.Second); len(nodes) > 0; time.Sleep(time.Second) {
		status, err := client.Status(ctx)
		must(t, err)
		if len(status.Elections) != 1 || len(status.Elections[0].Holders) != min(shards, len(nodes)) {
			t.Fatalf("with %d nodes, the elections are %+v", len(nodes), status.Elections)
		}
		for holder := range status.Elections[0].Holders {
			must(t, nodes[holder].Close())
			delete(nodes, holder)
			break
		}
	}
}
