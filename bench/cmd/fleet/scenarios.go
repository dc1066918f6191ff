//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/caucus/caucus/bench/internal/beat"
	"github.com/caucus/caucus/internal/clock"
)

const mebibyte = 1 << 20

type recorder func(figure string, value float64)

var scenarios = []struct {
	name     string
	compares bool // it runs on etcd too
	run      func(ctx context.Context, s settings, system string, record recorder) error
}{
	{"shards", true, onFleet(shards)},
	{"churn", true, onFleet(churn)},
	{"idle", false, idle},
	{"large", false, onFleet(large)},
	{"crowd", false, onFleet(crowd)},
	{"endurance", false, onFleet(endurance)},
}

func scenarioNames() (names []string) {
	for _, scenario := range scenarios {
		names = append(names, scenario.name)
	}
	return names
}

func onFleet(run func(context.Context, settings, *fleet, recorder) error) func(context.Context, settings, string, recorder) error {
	return func(ctx context.Context, s settings, system string, record recorder) error {
		f, err := startFleet(ctx, s.programs, system)
		if f != nil {
			defer f.close()
		}
		if err != nil {
			return err
		}
		return run(ctx, s, f, record)
	}
}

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
	const quiet = 2 * time.Second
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

func (f *fleet) own(ctx context.Context, processes, nodes, shards int) (time.Duration, error) {
	start, err := f.launch(ctx, processes, nodes, "--shards", strconv.Itoa(shards))
	if err != nil {
		return 0, err
	}
	return f.settle(ctx, shards, start)
}

func shards(ctx context.Context, s settings, f *fleet, record recorder) error {
	took, err := f.own(ctx, s.clients, 1, s.shards)
	if err != nil {
		return err
	}
	record("cold start until every shard has an owner, ms", clock.Milliseconds(took))
	for client, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		if err := f.calm(ctx); err != nil {
			return err
		}
		at, err := f.strike(client, signal)
		if err == nil {
			took, err = f.settle(ctx, s.shards, at)
		}
		if err != nil {
			return err
		}
		record([]string{"a client crashes, ms", "a client falls silent, ms"}[client], clock.Milliseconds(took))
	}
	return nil
}

// calm waits until the servers are all but idle, as when every successor is in its place.
func (f *fleet) calm(ctx context.Context) error {
	for {
		if cpu, _, err := f.watch(ctx, time.Second); err != nil || cpu < 10 {
			return err
		}
	}
}

// watch returns the busiest server's share of a core, in percent, and the kB a second on loopback.
func (f *fleet) watch(ctx context.Context, span time.Duration) (cpu, traffic float64, err error) {
	before, usageErr := f.usage()
	sent, sentErr := loopbackBytes()
	clock.Sleep(ctx, span)
	after, afterErr := f.usage()
	total, totalErr := loopbackBytes()
	for i := range after {
		cpu = max(cpu, 100*float64(after[i].CPU-before[i].CPU)/float64(span))
	}
	return cpu, float64(total-sent) / 1000 / span.Seconds(), errors.Join(usageErr, sentErr, afterErr, totalErr, ctx.Err())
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

func churn(ctx context.Context, _ settings, f *fleet, record recorder) error {
	start, err := f.launch(ctx, 1, 1, "--callers", "64")
	if err != nil {
		return err
	}
	warm, warmErr := f.awaitDone(ctx, func(e event) bool { return e.at > start+time.Second })
	last, lastErr := f.awaitDone(ctx, func(e event) bool { return e.at > warm.at+5*time.Second })
	record("distinct elections taken and released a second", float64(last.number-warm.number)/(last.at-warm.at).Seconds())
	return errors.Join(warmErr, lastErr)
}

// idle has one client, so that the same sessions hold one shard or all of them.
func idle(ctx context.Context, s settings, system string, record recorder) error {
	for _, count := range []int{1, s.shards} {
		err := onFleet(func(ctx context.Context, _ settings, f *fleet, record recorder) error {
			if _, err := f.own(ctx, 1, 1, count); err != nil {
				return err
			}
			clock.Sleep(ctx, 4*time.Second) // for the members' own sessions to slow down
			cpu, traffic, err := f.watch(ctx, 15*time.Second)
			record(fmt.Sprintf("idle with %d shards: a member's ms of CPU a second", count), 10*cpu)
			record(fmt.Sprintf("idle with %d shards: kB a second in all", count), traffic)
			return err
		})(ctx, s, system, record)
		if err != nil {
			return err
		}
	}
	return nil
}

func large(ctx context.Context, s settings, f *fleet, record recorder) error {
	took, err := f.own(ctx, s.clients, 1, 100_000)
	if err = errors.Join(err, f.calm(ctx)); err != nil {
		return err
	}
	resident, err := f.resident()
	record("100,000 shards: cold start, ms", clock.Milliseconds(took))
	record("100,000 shards: a member's resident MiB", resident)
	return err
}

func crowd(ctx context.Context, _ settings, f *fleet, record recorder) error {
	if _, err := f.own(ctx, 5, 100, 500); err != nil {
		return err
	}
	cpu, _, err := f.watch(ctx, 10*time.Second)
	record("500 clients with a shard each: a member's % of a core", cpu)
	return err
}

func endurance(ctx context.Context, s settings, f *fleet, record recorder) error {
	if _, err := f.launch(ctx, 1, 1, "--callers", "64"); err != nil {
		return err
	}
	for _, terms := range []int{s.terms / 10, s.terms} {
		_, err := f.awaitDone(ctx, func(e event) bool { return e.number >= terms })
		resident, residentErr := f.resident()
		disk, diskErr := f.diskBytes()
		if err := errors.Join(err, residentErr, diskErr); err != nil {
			return err
		}
		record(fmt.Sprintf("after %d terms: a member's resident MiB", terms), resident)
		record(fmt.Sprintf("after %d terms: its directory's MiB", terms), float64(disk)/mebibyte)
	}
	return nil
}
