package latency

import (
	"iter"
	"time"
)

// Row holds the figures measured from one site, in memory that follows their number: a map while they
// are few, and four bytes for each site once they are many. The zero value is empty.
//
// A cell is a figure in nanoseconds plus one, so that zero means "not measured".
type Row struct {
	// low and high hold the bits of the first cells. Only a figure above four seconds needs high.
	low  []uint32
	high []uint16
	// sparse holds the cells beyond those.
	sparse map[int]int64
}

// Figure returns what was measured to a site.
func (r *Row) Figure(to int) (figure time.Duration, measured bool) {
	cell := r.cell(to)
	return time.Duration(max(cell-1, 0)), cell != 0
}

func (r *Row) cell(to int) int64 {
	switch {
	case to >= len(r.low):
		return r.sparse[to]
	case r.high == nil:
		return int64(r.low[to])
	}
	return int64(r.high[to])<<32 | int64(r.low[to])
}

// Set records a figure of up to [MaxFigure], or removes it if it is negative. Sites is how many are known so far.
func (r *Row) Set(to int, figure time.Duration, sites int) {
	// A map's entry takes about as much memory as this many cells.
	const entryCost = 16
	if to >= len(r.low) && (len(r.sparse)+1)*entryCost > sites-len(r.low) {
		r.Grow(max(sites, min(len(r.low)*5/4, MaxSites)))
	}
	r.setCell(to, int64(max(figure, -1))+1)
}

func (r *Row) setCell(to int, cell int64) {
	if to >= len(r.low) {
		if r.sparse == nil {
			r.sparse = map[int]int64{}
		}
		r.sparse[to] = cell
		return
	}
	if r.low[to] = uint32(cell); cell>>32 != 0 && r.high == nil {
		r.high = make([]uint16, len(r.low))
	}
	if r.high != nil {
		r.high[to] = uint16(cell >> 32)
	}
}

// Grow makes room at once for a figure to each of so many sites.
func (r *Row) Grow(sites int) {
	if sites <= len(r.low) {
		return
	}
	old := *r
	*r = Row{low: make([]uint32, sites)}
	for to, figure := range old.All() {
		r.setCell(to, int64(figure)+1)
	}
}

// All yields each site that has a figure, in no order.
func (r *Row) All() iter.Seq2[int, time.Duration] {
	return func(yield func(int, time.Duration) bool) {
		for to := range r.low {
			if cell := r.cell(to); cell != 0 && !yield(to, time.Duration(cell-1)) {
				return
			}
		}
		for to, cell := range r.sparse {
			if cell != 0 && !yield(to, time.Duration(cell-1)) {
				return
			}
		}
	}
}
