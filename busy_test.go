package caucus_test

import (
	"context"
	"flag"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caucus/caucus"
)

var allocators = flag.Int("allocators", 200, "how many goroutines allocate while they check their context")

func TestBusyWorkNeverSeesALiveContextPastTheDeadline(t *testing.T) {
	configs := loopback(t, 3)
	var nodes []*caucus.Node
	for _, config := range configs {
		node, err := caucus.Start(t.Context(), config)
		must(t, err)
		defer node.Close()
		nodes = append(nodes, node)
	}
	var (
		steps, late atomic.Int64
		garbage     atomic.Pointer[[]byte]
	)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_ = nodes[0].Lead(ctx, func(ctx context.Context, term *caucus.Term) error {
		defer cancel()
		must(t, configs[0].Conn.Close())
		// The load starts just before the end, so as to burn the processors only briefly.
		time.Sleep(term.Remaining() - term.StopTime() - 100*time.Millisecond)
		var workers sync.WaitGroup
		for range *allocators {
			workers.Go(func() {
				for {
					valid := term.Valid()
					if steps.Add(1); ctx.Err() != nil {
						return
					}
					if !valid {
						late.Add(1)
					}
					garbage.Store(new(make([]byte, 16<<10)))
				}
			})
		}
		workers.Wait()
		return nil
	})
	if steps.Load() == 0 || late.Load() > 0 {
		t.Errorf("of %d steps, %d saw a live context past the deadline", steps.Load(), late.Load())
	}
}
