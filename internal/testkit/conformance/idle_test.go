package conformance

import (
	"fmt"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

// idleCostIsLow counts what a server gets from 20 idle replicas at their defaults. The number of shards
// adds nothing to that, as the simulator and the benchmark show with 1,024.
func idleCostIsLow(t *testing.T, b backend, requests func() float64) {
	const replicas, shards, seconds, limit = 20, 40, 20, 15
	b.lease = 0
	g := newGroup(t, b)
	for i := range replicas {
		g.start(fmt.Sprint("n", i))
	}
	// They all stand before the first term, or each late one would keep the host busy with moves.
	for _, m := range g.members {
		g.standIn(m, "orders", shards)
	}
	eventually(t, "every shard has an owner", func() bool { return len(g.owners("orders")) == shards })
	// The start and any stall cost more, so one quiet stretch is asked for, not the first.
	var counts []float64
	var times []clock.Time
	within(t, 2*patience, "the rate is low", func() bool {
		g.sleep(time.Second)
		counts, times = append(counts, requests()), append(times, g.parts.Clock())
		first, last := len(counts)-1-seconds, len(counts)-1
		if first < 0 {
			return false
		}
		rate := (counts[last] - counts[first]) / times[last].Sub(times[first]).Seconds()
		t.Logf("%.1f requests a second", rate)
		return rate > 0 && rate <= limit
	})
	if owners := len(g.owners("orders")); owners != shards {
		t.Errorf("only %d shards still have an owner", owners)
	}
	g.close("n0")
	eventually(t, "the idle nodes take over the shards of one that has left", func() bool { return len(g.owners("orders")) == shards })
}
