package demo

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
)

func (t *tour) spread(ctx context.Context) error {
	t.story.step(fmt.Sprintf("Split a second election into %d shards", shardCount))
	_, after, took, err := t.moveShards(ctx, "start "+fmt.Sprint(shardCount)+" shards", regions(), func() error {
		t.standForShards()
		return nil
	})
	if err == nil {
		t.story.spread(after, took)
	}
	return err
}

// crashOwner spares the first election's leader, so that only shards move.
func (t *tour) crashOwner(ctx context.Context) error {
	t.killed = othersThan(t.terms.read().leader().Leader)[0]
	t.story.step("Crash " + t.killed + ", which owns some")
	before, after, took, err := t.moveShards(ctx, "crash an owner", othersThan(t.killed), func() error {
		t.kill(t.killed, crashed)
		return nil
	})
	if err == nil {
		t.story.moved(before, after, took)
	}
	return err
}

func (t *tour) restartOwner(ctx context.Context) error {
	t.story.step("Restart " + t.killed)
	before, after, took, err := t.moveShards(ctx, "restart it", regions(), func() error { return t.revive(ctx, t.killed) })
	if err == nil {
		t.story.moved(before, after, took)
	}
	return err
}

// moveShards times a change until the work has begun that leaves the shards even over the given nodes.
func (t *tour) moveShards(ctx context.Context, name string, nodes []string, change func() error) (before, after []string, took time.Duration, err error) {
	before, began := t.terms.read().owners(), time.Now()
	if err := change(); err != nil {
		return nil, nil, 0, err
	}
	terms := t.terms.read()
	for ; !even(terms.owners(), nodes); terms = t.terms.read() {
		if !clock.Sleep(ctx, pollInterval) {
			return nil, nil, 0, ctx.Err()
		}
	}
	for shard := range shardCount {
		took = max(took, terms.current(shardedElection, shard).Since.Sub(began))
	}
	status, err := t.await(ctx, func(caucus.Status) bool { return true })
	if err != nil {
		return nil, nil, 0, err
	}
	t.record(name, "shards even", took, status)
	t.result.Steps[len(t.result.Steps)-1].Owners = terms.owners()
	return before, terms.owners(), took, nil
}

// even reports whether the nodes own every shard between them, to within one of each other.
func even(owners, nodes []string) bool {
	held := map[string]int{}
	for _, owner := range owners {
		if !slices.Contains(nodes, owner) {
			return false
		}
		held[owner]++
	}
	counts := slices.Collect(maps.Values(held))
	return len(held) == len(nodes) && slices.Max(counts)-slices.Min(counts) <= 1
}
