package caucustest_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/caucustest"
)

func idle(ctx context.Context, _ *caucus.Term) error { <-ctx.Done(); return ctx.Err() }

// onBothClocks runs a test on fake time, and on real time.
func onBothClocks(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	t.Run("fake", func(t *testing.T) { synctest.Test(t, test) })
	t.Run("real", test)
}

func TestCutEndsTheTermAndHealLetsTheNodeLeadAgain(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		cluster := caucustest.New(t)
		a, b := cluster.Start(caucus.Config{Name: "a"}), cluster.Start(caucus.Config{Name: "b"})
		stopped := make(chan error, 100)
		go func() {
			_ = a.Lead(t.Context(), func(ctx context.Context, _ *caucus.Term) error {
				<-ctx.Done()
				stopped <- context.Cause(ctx)
				return nil
			})
		}()
		_, first := cluster.Leader(caucus.DefaultElection)
		go func() { _ = b.Lead(t.Context(), idle) }()
		cluster.Cut("a")
		if cause := <-stopped; !errors.Is(cause, caucus.ErrTermEnded) {
			t.Errorf("the cause is %v", cause)
		}
		if next, second := cluster.Leader(caucus.DefaultElection); next != b || first.Valid() || second.Token() <= first.Token() {
			t.Errorf("%s leads with token %d, after %d, which is valid: %t", next.Name(), second.Token(), first.Token(), first.Valid())
		}
		cluster.Heal("a")
		cluster.Move(caucus.DefaultElection, 0, "a")
		if next, _ := cluster.Leader(caucus.DefaultElection); next != a {
			t.Errorf("%s leads", next.Name())
		}
	})
}

func TestEndTermAndMoveTouchOneShard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := caucustest.New(t)
		for _, name := range []string{"a", "b"} {
			node := cluster.Start(caucus.Config{Name: name, Solo: true})
			go func() { _ = node.Shards("orders", 4).Lead(t.Context(), idle) }()
		}
		for shard := range 4 {
			cluster.Move("orders", shard, "a")
		}
		_, untouched := cluster.Owner("orders", 0)
		_, ended := cluster.Owner("orders", 1)
		cluster.EndTerm("orders", 1)
		if node, next := cluster.Owner("orders", 1); ended.Valid() || next.Token() <= ended.Token() || node.Name() != "a" {
			t.Errorf("token %d on %s follows %d", next.Token(), node.Name(), ended.Token())
		}
		cluster.Move("orders", 2, "b")
		if node, _ := cluster.Owner("orders", 2); node.Name() != "b" || !untouched.Valid() {
			t.Errorf("%s owns shard 2, and the term of shard 0 is valid: %t", node.Name(), untouched.Valid())
		}
	})
}

// failures stands in for a test that is expected to fail.
type failures struct {
	testing.TB
	messages chan string
}

func (f failures) Fatalf(format string, args ...any) {
	f.messages <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestMistakesFailTheTestAndSayWhy(t *testing.T) {
	for want, mistake := range map[string]func(*caucustest.Cluster){
		"give the node a Name":        func(c *caucustest.Cluster) { c.Start(caucus.Config{}) },
		`no node named "z"`:           func(c *caucustest.Cluster) { c.Cut("z") },
		"shard 0 of election billing": func(c *caucustest.Cluster) { c.Leader("billing") },
	} {
		synctest.Test(t, func(t *testing.T) {
			f := failures{t, make(chan string)}
			go mistake(caucustest.New(f))
			if got := <-f.messages; !strings.Contains(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
