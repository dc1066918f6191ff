package latency

import (
	"slices"
	"time"

	"github.com/caucus/caucus/internal/analysis/paths"
	"github.com/caucus/caucus/internal/analysis/spread"
)

// Matrix holds the delay from every site to every other. It never changes, so goroutines may share it.
type Matrix struct {
	sites
	// doubled holds, row by row, twice each one-way delay in nanoseconds, so that half a ping is exact.
	doubled paths.Table
	// symmetric says that every delay is the same both ways, so that a round trip needs no column.
	symmetric bool
}

// OneWay returns the delay from one site to another.
func (m *Matrix) OneWay(from, to int) time.Duration {
	return time.Duration(m.doubled.Cells[from*m.Len()+to] / 2)
}

// RoundTrip returns the delay from one site to another and back.
func (m *Matrix) RoundTrip(a, b int) time.Duration {
	return time.Duration((m.doubled.Cells[a*m.Len()+b] + m.doubled.Cells[b*m.Len()+a]) / 2)
}

// OneWays appends the delay from one site to each, in nanoseconds. It is [Matrix.OneWay] in bulk.
func (m *Matrix) OneWays(to []int64, from int) []int64 {
	to = append(to, m.doubled.Row(from)...)
	row := to[len(to)-m.Len():]
	for site := range row {
		row[site] >>= 1
	}
	return to
}

// RoundTrips appends the round trip from one site to each, in nanoseconds. It is [Matrix.RoundTrip] in bulk.
func (m *Matrix) RoundTrips(to []int64, from int) []int64 {
	to = append(to, m.doubled.Row(from)...)
	if !m.symmetric {
		row, column := to[len(to)-m.Len():], m.doubled.Cells[from:]
		for site, out := range row {
			row[site] = (out + column[site*len(row)]) >> 1
		}
	}
	return to
}

// Only returns the delays between the named sites, in that order. Paths through the others still count.
func (m *Matrix) Only(names []string) (*Matrix, error) {
	kept, cells, err := m.subset(names, m.doubled.Cells)
	if err != nil {
		return nil, err
	}
	return &Matrix{kept, paths.Table{Size: len(names), Cells: cells}, m.symmetric}, nil
}

// Complete works out the delay between every two sites, as the network's [Kind] says.
// It fails with a [*SplitError] if some have no path between them.
func (n *Network) Complete() (*Matrix, error) {
	if pieces := n.pieces(); len(pieces) > 1 {
		return nil, &SplitError{n.named(pieces)}
	}
	m := &Matrix{sites: n.sites, doubled: paths.NewTable(n.Len())}
	gaps, symmetric := n.copyFigures(m.doubled)
	m.symmetric = symmetric
	switch {
	case n.kind == Links:
		m.doubled.Shorten()
	case gaps:
		m.doubled.Fill()
		n.restoreFigures(m.doubled)
	}
	return m, nil
}

// copyFigures writes twice each link's one-way delay, and Far where there is no link.
func (n *Network) copyFigures(table paths.Table) (gaps, symmetric bool) {
	type findings struct{ gaps, skewed bool }
	scale := int64(1)
	if n.kind == Links {
		scale = 2
	}
	all := spread.Rows(n.Len(), func() *findings { return new(findings) }, func(found *findings, from int) {
		row, column := table.Row(from), n.cells[from:]
		for to, out := range n.row(from) {
			back := column[to*len(row)]
			switch {
			case out != 0:
				row[to] = scale * (out - 1)
				if back != out && back != 0 && !found.skewed {
					found.skewed = true
				}
			case back != 0:
				row[to] = scale * (back - 1)
			case to != from:
				row[to], found.gaps = paths.Far, true
			}
		}
	})
	return slices.ContainsFunc(all, func(f *findings) bool { return f.gaps }),
		!slices.ContainsFunc(all, func(f *findings) bool { return f.skewed })
}

// restoreFigures puts measured pings back in place of any shorter path.
func (n *Network) restoreFigures(table paths.Table) {
	spread.Each(n.Len(), func(from int) {
		row := table.Row(from)
		for to := range row {
			if figure, measured := n.Figure(from, to); measured {
				row[to] = int64(figure)
			}
		}
	})
}
