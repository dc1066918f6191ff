//go:build linux

package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caucus/caucus/bench/internal/beat"
	"github.com/caucus/caucus/bench/internal/cluster"
	"github.com/caucus/caucus/internal/clock"
)

const mebibyte = 1 << 20

// allOwned replays the events, and returns the first instant after since at which every shard had an owner.
func allOwned(events []event, shards int, since time.Duration) (at time.Duration, err error) {
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	owners, gone := map[int]int{}, map[int]bool{}
	for _, e := range events {
		owner, owned := owners[e.number]
		switch {
		case gone[e.client]:
		case e.kind == "gone":
			gone[e.client] = true
			for shard, owner := range owners {
				if owner == e.client {
					delete(owners, shard)
				}
			}
		case e.kind == "gain" && owned:
			return 0, fmt.Errorf("clients %d and %d both own shard %d", owner, e.client, e.number)
		case e.kind == "gain":
			owners[e.number] = e.client
		default:
			delete(owners, e.number)
		}
		if len(owners) == shards && e.at > since && at == 0 {
			at = e.at
		}
	}
	return at, nil
}

// settle waits until every shard has had an owner since an instant, and nothing has moved for a
// while. It returns how long the first took.
func (f *fleet) settle(ctx context.Context, shards int, since time.Duration) (took time.Duration, err error) {
	const quiet = time.Second
	var at time.Duration
	waitErr := f.await(ctx, func() bool {
		if len(f.events) == 0 || beat.Now()-f.events[len(f.events)-1].at < quiet {
			return false
		}
		at, err = allOwned(f.events, shards, since)
		return at != 0 || err != nil
	})
	return at - since, errors.Join(waitErr, err)
}

// own launches clients, and returns how long it took until all were connected and every shard had an owner.
func (f *fleet) own(ctx context.Context, processes, nodes, shards int) (time.Duration, error) {
	start, err := f.launch(ctx, processes, nodes, "--shards", strconv.Itoa(shards))
	if err == nil {
		err = f.await(ctx, func() bool { return len(f.joined) == processes })
	}
	if err != nil {
		return 0, fmt.Errorf("not all clients joined: %w", err)
	}
	took, err := f.settle(ctx, shards, start)
	return max(took, slices.Max(f.joined)-start), err
}

// calm waits until the servers are all but idle, as when every successor is in its place.
func (f *fleet) calm(ctx context.Context) error {
	for {
		if used, err := watch(ctx, time.Second, f); err != nil || used.cpu[0] < 15 {
			return err
		}
	}
}

// window is what some fleets used in one span of time.
type window struct {
	start   time.Duration
	cpu     []float64 // for each fleet, its busiest server's share of a core, in percent
	traffic float64   // kB a second on loopback, among all
}

func watch(ctx context.Context, span time.Duration, fleets ...*fleet) (window, error) {
	w := window{start: beat.Now(), cpu: make([]float64, len(fleets))}
	sent, err := loopbackBytes()
	var before [][]cluster.Usage
	for _, f := range fleets {
		usage, usageErr := f.usage()
		before, err = append(before, usage), errors.Join(err, usageErr)
	}
	clock.Sleep(ctx, span)
	for i, f := range fleets {
		after, usageErr := f.usage()
		for server := range after {
			w.cpu[i] = max(w.cpu[i], 100*float64(after[server].CPU-before[i][server].CPU)/float64(span))
		}
		err = errors.Join(err, usageErr)
	}
	total, totalErr := loopbackBytes()
	w.traffic = float64(total-sent) / 1000 / span.Seconds()
	return w, errors.Join(err, totalErr, ctx.Err())
}

func (f *fleet) resident() (mebibytes float64, err error) {
	each, err := f.usage()
	for _, usage := range each {
		mebibytes = max(mebibytes, float64(usage.Resident)/mebibyte)
	}
	return mebibytes, err
}

// awaitDone returns the churning client's first report that meets a test.
func (f *fleet) awaitDone(ctx context.Context, enough func(event) bool) (last event, err error) {
	err = f.await(ctx, func() bool {
		if len(f.events) > 0 {
			last = f.events[len(f.events)-1]
		}
		return last.number > 0 && enough(last)
	})
	return last, err
}

// usage returns what each server has used.
func (f *fleet) usage() (each []cluster.Usage, err error) {
	each = make([]cluster.Usage, len(f.servers))
	for i, server := range f.servers {
		err = errors.Join(err, each[i].Add(server.Process.Pid))
	}
	return each, err
}

func (f *fleet) diskBytes() (bytes int64, err error) {
	err = filepath.WalkDir(filepath.Join(f.lab.Dir, "s0"), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, gone := entry.Info(); gone == nil { // a compaction may have just replaced it
			bytes += info.Size()
		}
		return nil
	})
	return bytes, err
}

// loopbackBytes returns how much has crossed this namespace's loopback.
func loopbackBytes() (bytes int64, err error) {
	data, err := os.ReadFile("/proc/self/net/dev")
	if err == nil {
		_, line, _ := strings.Cut(string(data), "lo:")
		_, err = fmt.Sscan(line, &bytes)
	}
	return bytes, err
}
