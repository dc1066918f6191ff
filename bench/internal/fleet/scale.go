//go:build linux

package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caucus/caucus/bench/internal/beat"
	"github.com/caucus/caucus/bench/internal/part"
	"github.com/caucus/caucus/internal/clock"
)

// Scale measures what Caucus's members use, up to its stated limits.
func Scale(ctx context.Context, lab part.Lab) error {
	// With one client, the same sessions hold one shard or all of them. In the largest crowd few lead,
	// since two cores cannot renew a lease for each.
	for _, c := range []load{{1, 1, 1}, {1, 1, lab.Shards}, {owners, 1, 10 * lab.Shards}, crowd(lab.Clients/4, 1), crowd(lab.Clients, 20)} {
		try(ctx, lab, c.String(), "caucus", 75*time.Second, c.run)
	}
	try(ctx, lab, "endurance", "caucus", time.Minute+time.Duration(lab.Terms)*200*time.Microsecond, endurance)
	return nil
}

// load is client processes that are each some clients, and the shards that they share.
type load struct{ processes, nodes, shards int }

func crowd(clients, toAShard int) load {
	const processes = 5
	nodes := max(1, clients/processes)
	return load{processes, nodes, max(1, processes*nodes/toAShard)}
}

func (l load) String() string {
	return fmt.Sprintf("%s and %s", count(l.processes*l.nodes), count(l.shards))
}

func (l load) run(ctx context.Context, f *fleet) error {
	record := func(column string, value float64) {
		f.lab.Column("The busiest member at rest, by clients and shards", column)(l.String(), value)
	}
	took, err := f.own(ctx, l.processes, l.nodes, l.shards)
	if err != nil {
		return err
	}
	record("cold start, ms", clock.Milliseconds(took))
	// Successors take their places, the members' own sessions slow down, and a crowd meets the last of the members.
	clock.Sleep(ctx, 4*time.Second+time.Duration(l.processes*l.nodes)*5*time.Millisecond)
	start := beat.Now()
	cpu, traffic, err := f.watch(ctx, f.lab.Window/2)
	resident, residentErr := f.resident()
	if err := errors.Join(err, residentErr); err != nil {
		return err
	}
	record("% of a core", cpu)
	record("resident MiB", resident)
	record("kB a second, among all", traffic)
	record("processes that lost a term", float64(len(f.lost(start))))
	return nil
}

func endurance(ctx context.Context, f *fleet) error {
	if _, err := f.launch(ctx, 1, 1, "--callers", "64"); err != nil {
		return err
	}
	for _, terms := range []int{f.lab.Terms / 10, f.lab.Terms} {
		_, err := f.awaitDone(ctx, func(e event) bool { return e.number >= terms })
		resident, residentErr := f.resident()
		disk, diskErr := f.diskBytes()
		if err := errors.Join(err, residentErr, diskErr); err != nil {
			return err
		}
		const table = "A member, as terms come and go"
		row := fmt.Sprintf("after %s terms", count(terms))
		f.lab.Column(table, "resident MiB")(row, resident)
		f.lab.Column(table, "MiB on disk")(row, float64(disk)/mebibyte)
	}
	return nil
}
