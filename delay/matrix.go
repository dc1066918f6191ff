package delay

import "time"

// Matrix holds the delay from every site to every other. It never changes, so goroutines may share it.
type Matrix struct {
	sites
	// doubled holds, row by row, twice each one-way delay in nanoseconds, so that half a ping is exact.
	doubled []int64
}

// OneWay returns the delay from one site to another.
func (m *Matrix) OneWay(from, to int) time.Duration {
	return time.Duration(m.doubled[from*m.Len()+to] / 2)
}

// RoundTrip returns the delay from one site to another and back.
func (m *Matrix) RoundTrip(a, b int) time.Duration {
	return time.Duration((m.doubled[a*m.Len()+b] + m.doubled[b*m.Len()+a]) / 2)
}

// Only returns the delays between the named sites, in that order. Paths through the others still count.
func (m *Matrix) Only(names []string) (*Matrix, error) {
	kept, doubled, err := m.subset(names, m.doubled)
	if err != nil {
		return nil, err
	}
	return &Matrix{sites: kept, doubled: doubled}, nil
}

// Complete works out the delay between every two sites, as the network's [Kind] says.
// It fails with a [*SplitError] if some have no path between them.
func (n *Network) Complete() (*Matrix, error) {
	if pieces := n.Pieces(); len(pieces) > 1 {
		return nil, &SplitError{pieces}
	}
	const far = 1 << 61
	size := n.Len()
	d := make([]int64, size*size)
	for from := range size {
		for to := range size {
			figure, measured := n.Figure(from, to)
			switch {
			case from == to:
			case !measured:
				d[from*size+to] = far
			case n.kind == Links:
				d[from*size+to] = 2 * int64(figure)
			default:
				d[from*size+to] = int64(figure)
			}
		}
	}
	for via := range size {
		for from := range size {
			for to := range size {
				d[from*size+to] = min(d[from*size+to], d[from*size+via]+d[via*size+to])
			}
		}
	}
	for from := range size {
		for to := range size {
			if figure, measured := n.Figure(from, to); measured && n.kind == Pings {
				d[from*size+to] = int64(figure)
			}
		}
	}
	return &Matrix{sites: n.sites, doubled: d}, nil
}
