package latency

import (
	"time"

	"github.com/caucus/caucus/internal/analysis/paths"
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
	kept, picks, err := m.subset(names)
	if err != nil {
		return nil, err
	}
	return &Matrix{kept, pick(m.doubled, picks), m.symmetric}, nil
}

// pick returns some rows and columns of a table.
func pick(table paths.Table, sites []int) paths.Table {
	picked := paths.NewTable(len(sites))
	for i, from := range sites {
		for j, to := range sites {
			picked.Row(i)[j] = table.Row(from)[to]
		}
	}
	return picked
}
