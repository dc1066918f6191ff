package caucustest_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/caucustest"
)

// This is the example of docs/library.md.
func TestTheNextOwnerResumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := caucustest.New(t)
		for _, name := range []string{"a", "b"} {
			node := cluster.Start(caucus.Config{Name: name})
			go func() {
				_ = node.Shards("orders", 8).Lead(t.Context(), func(ctx context.Context, term *caucus.Term) error {
					<-ctx.Done()
					return term.Checkpoint(context.WithoutCancel(ctx), []byte(name))
				})
			}()
		}
		cluster.Move("orders", 3, "a")
		cluster.Move("orders", 3, "b")

		_, term := cluster.Owner("orders", 3)
		if saved, err := term.LastCheckpoint(t.Context()); string(saved) != "a" {
			t.Errorf("got %q, %v", saved, err)
		}
	})
}
