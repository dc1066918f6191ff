//go:build linux

package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caucus/caucus/bench/internal/part"
	"github.com/caucus/caucus/internal/clock"
)

// Scale measures what Caucus's members use, up to its stated limits.
func Scale(ctx context.Context, lab part.Lab) error {
	// The CPU time of the same idle work drifts by a fifth with the state of the machine, so the two
	// clusters that are compared run at once. In the largest crowd few lead, since two cores cannot
	// renew a lease for each.
	for _, loads := range [][]load{{{1, 1, 1}, {1, 1, lab.Shards}}, {{owners, 1, 10 * lab.Shards}}, {crowd(lab.Clients/4, 1)}, {crowd(lab.Clients, 20)}} {
		lab.Try(ctx, fmt.Sprint(loads), 90*time.Second, func(ctx context.Context) error { return atRest(ctx, lab, loads) })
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

func (l load) record(lab part.Lab, column string, value float64) {
	lab.Column("The busiest member at rest, by clients and shards", column)(l.String(), value)
}

// atRest starts a fleet for each load in turn, and keeps all running until the last has been watched.
func atRest(ctx context.Context, lab part.Lab, loads []load) error {
	var fleets []*fleet
	var last window
	for i, l := range loads {
		f := newFleet(lab, "caucus", firstPort+i*servers)
		defer f.close()
		if err := l.start(ctx, f); err != nil {
			return err
		}
		fleets = append(fleets, f)
		next, err := watch(ctx, lab.Window/2, fleets...)
		if err != nil {
			return err
		}
		l.record(lab, "kB a second, among all", next.traffic-last.traffic) // the fleets share loopback
		last = next
	}
	for i, l := range loads {
		resident, err := fleets[i].resident()
		if err != nil {
			return err
		}
		l.record(lab, "% of a core", last.cpu[i])
		l.record(lab, "resident MiB", resident)
		l.record(lab, "processes that lost a term", float64(len(fleets[i].lost(last.start))))
	}
	return nil
}

// start returns once the fleet bears the load, and is at rest.
func (l load) start(ctx context.Context, f *fleet) error {
	if err := f.start(ctx); err != nil {
		return err
	}
	took, err := f.own(ctx, l.processes, l.nodes, l.shards)
	if err != nil {
		return err
	}
	l.record(f.lab, "cold start, ms", clock.Milliseconds(took))
	// Successors take their places, the members' own sessions slow down, and a crowd meets the last of the members.
	clock.Sleep(ctx, 4*time.Second+time.Duration(l.processes*l.nodes)*5*time.Millisecond)
	return ctx.Err()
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
