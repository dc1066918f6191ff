package report

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"

	"github.com/caucus/caucus/ring"
)

// RingCosts sets what an election cost beside what the algorithm's analysis says.
func RingCosts(s ring.Simulation, result ring.Result) Table {
	n, largest := uint64(len(s.IDs)), slices.Max(s.IDs)
	bits := fmt.Sprintf("n² × %d, the width of ID %d", result.Bits/result.Messages, largest)
	if s.Counter == ring.MessageCounter {
		bits += " and a count"
	}
	var time string
	switch initiators := uint64(len(s.Initiators)); {
	case s.Delays == ring.RandomDelays:
		time = fmt.Sprintf("at most 2n − 1 = %d", 2*n-1)
	case initiators == n:
		time = fmt.Sprintf("n = %d, as all start", n)
	case initiators == 1:
		time = fmt.Sprintf("2n − 1 = %d, as one starts", 2*n-1)
	default:
		time = fmt.Sprintf("from n = %d to 2n − 1 = %d", n, 2*n-1)
	}
	return Table{
		Header: []string{"", "Formula", "Simulated"},
		Rows: [][]string{
			{"Leader", fmt.Sprintf("the least ID = %d", slices.Min(s.IDs)), fmt.Sprint(result.Leader)},
			{"Messages", fmt.Sprintf("n² = %d", n*n), fmt.Sprint(result.Messages)},
			{"Bits", bits, fmt.Sprint(result.Bits)},
			{"Time", time, strconv.FormatFloat(result.Time, 'f', -1, 64)},
		},
		TextColumns: 2,
	}
}

// RingSetting describes a simulation in a sentence.
func RingSetting(s ring.Simulation) string {
	delays := string(s.Delays) + " delays"
	if s.Delays == ring.RandomDelays {
		delays += fmt.Sprintf(" (seed %d)", s.Seed)
	}
	const mostNamed = 6
	var starters string
	switch count := len(s.Initiators); {
	case count == len(s.IDs) && count > 1:
		starters = "all of them"
	case count > mostNamed:
		starters = fmt.Sprintf("%d of them", count)
	default:
		var ids []string
		for _, id := range slices.Sorted(slices.Values(s.Initiators)) {
			ids = append(ids, fmt.Sprint(id))
		}
		starters = english.PluralWord(count, "node", "") + " " + english.WordSeries(ids, "and")
	}
	return fmt.Sprintf("A ring of %s, started by %s, with %s and the %s counter.", english.Plural(len(s.IDs), "node", ""), starters, delays, s.Counter)
}

// RingTrace runs an election and lists its deliveries as they happen, since a [Table] of n² rows
// would have to be held whole.
func RingTrace(ctx context.Context, w io.Writer, s ring.Simulation) error {
	out := bufio.NewWriter(w)
	width := max(len("Least"), len(fmt.Sprint(slices.Max(s.IDs))))
	row := fmt.Sprintf("%%8v %%8v  %%%[1]dv %%%[1]dv %%%[1]dv %%%[1]dv%%s\n", width)
	decimals := 0
	if s.Delays == ring.RandomDelays {
		decimals = 2
	}
	time := func(t float64) string { return strconv.FormatFloat(t, 'f', decimals, 64) }
	fmt.Fprintf(out, row, "Sent", "Arrived", "From", "To", "ID", "Least", "")
	s.Trace = func(d ring.Delivery) error {
		_, err := fmt.Fprintf(out, row, time(d.Sent), time(d.Arrived), d.From, d.To, d.ID, d.Least, ringEvents(d))
		return err
	}
	if _, err := ring.Simulate(ctx, s); err != nil {
		return err
	}
	fmt.Fprintln(out)
	return out.Flush()
}

func ringEvents(d ring.Delivery) (events string) {
	if d.Count > 0 {
		events += fmt.Sprintf("  count %d", d.Count)
	}
	if d.Woke {
		events += "  wakes"
	}
	if d.ID == d.To {
		events += "  own ID is back"
	}
	if d.Done {
		events += "  done"
	}
	return events
}
