package paths

import (
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/caucus/caucus/internal/analysis/spread"
)

// side is the number of sites along a tile. Two tiles fit the fastest cache, and a row the vector registers.
const side = 64

// cell is a delay in a tile. The narrow kind is the one that vector instructions take eight at a time.
type cell interface{ uint32 | uint64 }

// tile holds the delays from one group of sites to another, and bounds on each row of them.
// relax_amd64.s knows its layout.
type tile[C cell] struct {
	rows [side][side]C
	// least is exact while the tile's group is the pivot. Most may be stale, and is then too high, never too low.
	least, most [side]C
}

// tiled is Floyd-Warshall on a table whose neighbouring sites share a tile. Most groups of pivots are
// then plainly out of the way between two other groups, which the bounds show without trying them.
type tiled[C cell] struct {
	table Table
	// order lists the sites, neighbours together.
	order  []int
	groups int
	tiles  []tile[C]
	// unit divides every delay.
	unit int64
	// relax lets one row's paths go through a group, given the delays to it and the tile of those from it.
	// It passes over each pivot that cannot beat the bound on the row's cells, and returns the new bound.
	relax func(row, toPivots *[side]C, fromPivots *tile[C], most C) C
}

// ceiling stands for Far in a tile, and for any delay too long for one. Two of them add up without overflow.
func ceiling[C cell]() C { return C(min(uint64(^C(0)>>1), Far)) }

// floydTiled works in narrow cells, and again in wide ones if some path turns out too long for those.
func (t Table) floydTiled(progress Progress) {
	order := t.byNeighbourhood()
	narrow := tiled[uint32]{table: t, order: order, unit: t.unit(), relax: relaxNarrow}
	if narrow.run(progress); narrow.fits() {
		narrow.store()
		return
	}
	wide := tiled[uint64]{table: t, order: order, unit: 1, relax: relaxRow[uint64]}
	wide.run(progress)
	wide.store()
}

// unit returns 1 if the delays leave room in a narrow cell, or else their greatest common divisor.
func (t Table) unit() (divisor int64) {
	if !slices.ContainsFunc(t.Row(0), func(delay int64) bool { return delay < Far && delay > int64(ceiling[uint32]()/2) }) {
		return 1
	}
	for _, delay := range t.Cells {
		for delay < Far && delay != 0 {
			divisor, delay = delay, divisor%delay
		}
	}
	return divisor
}

func (f *tiled[C]) at(from, to int) *tile[C] { return &f.tiles[from*f.groups+to] }

func (f *tiled[C]) run(progress Progress) {
	f.load()
	// Pivots from all over come first, so that the gaps soon hold fair detours and the bounds begin to tell.
	pivots := make([]int, f.groups)
	for group := range pivots {
		pivots[group] = group
	}
	slices.SortFunc(pivots, func(a, b int) int { return int(bits.Reverse16(uint16(a))) - int(bits.Reverse16(uint16(b))) })
	for round, pivot := range pivots {
		own := f.at(pivot, pivot)
		own.close()
		nearest := make([]C, f.groups)
		spread.Jobs(f.groups, func(group int) {
			out, in := f.at(pivot, group), f.at(group, pivot)
			if group == pivot {
				return
			}
			for i := range side { // with no bound, as these tiles have yet to be measured
				f.relax(&out.rows[i], &own.rows[i], out, ^C(0))
				f.relax(&in.rows[i], &in.rows[i], own, ^C(0))
			}
			out.measure()
			in.measure()
			nearest[group] = slices.Min(out.least[:])
		})
		spread.Jobs(f.groups, func(from int) {
			if from != pivot {
				f.relaxGroup(from, pivot, nearest)
			}
		})
		progress.tell(round+1, f.groups)
	}
}

// relaxGroup lets one group's paths go through the pivots. Nearest has the least delay from those to each group.
func (f *tiled[C]) relaxGroup(from, pivot int, nearest []C) {
	in := f.at(from, pivot)
	for to, onward := range nearest {
		if to == pivot {
			continue
		}
		direct, out := f.at(from, to), f.at(pivot, to)
		for i := range side {
			if in.least[i]+onward < direct.most[i] {
				direct.most[i] = f.relax(&direct.rows[i], &in.rows[i], out, direct.most[i])
			}
		}
	}
}

// close finds the shortest paths within a group.
func (t *tile[C]) close() {
	for via := range side {
		for from := range side {
			for to, direct := range &t.rows[from] {
				t.rows[from][to] = min(direct, t.rows[from][via]+t.rows[via][to])
			}
		}
	}
}

func (t *tile[C]) measure() {
	for i := range t.rows {
		least, most := ceiling[C](), C(0)
		for _, delay := range &t.rows[i] {
			least, most = min(least, delay), max(most, delay)
		}
		t.least[i], t.most[i] = least, most
	}
}

// site returns the site at a place in the order. The last group is filled up with copies of the last site.
func (f *tiled[C]) site(place int) int { return f.order[min(place, len(f.order)-1)] }

func (f *tiled[C]) load() {
	f.groups = (f.table.Size + side - 1) / side
	f.tiles = make([]tile[C], f.groups*f.groups)
	preferHugePages(f.tiles)
	toHub, fromHub := f.table.throughHub()
	spread.Each(f.groups*side, func(from int) {
		row, outward := f.table.Row(f.site(from)), toHub[f.site(from)]
		for group := range f.groups {
			t := f.at(from/side, group)
			t.most[from%side] = ceiling[C]()
			for i := range side {
				to := f.site(group*side + i)
				delay := min(row[to], outward+fromHub[to])
				if f.unit != 1 && delay < Far {
					delay /= f.unit
				}
				t.rows[from%side][i] = C(min(delay, int64(ceiling[C]())))
			}
		}
	})
}

// fits reports whether every path is below the ceiling, and so exact.
func (f *tiled[C]) fits() bool {
	var overflowed atomic.Bool
	spread.Each(len(f.tiles), func(i int) {
		if f.tiles[i].measure(); slices.Max(f.tiles[i].most[:]) == ceiling[C]() {
			overflowed.Store(true)
		}
	})
	return !overflowed.Load()
}

func (f *tiled[C]) store() {
	spread.Each(len(f.order), func(from int) {
		row := f.table.Row(f.order[from])
		for to, site := range f.order {
			row[site] = f.unit * int64(f.at(from/side, to/side).rows[from%side][to%side])
		}
	})
}

// relaxRow is [tiled.relax] for any processor and either kind of cell.
func relaxRow[C cell](row, toPivots *[side]C, fromPivots *tile[C], most C) C {
	relaxed := false
	for pivot, toPivot := range toPivots {
		if toPivot+fromPivots.least[pivot] >= most {
			continue
		}
		for to, onward := range &fromPivots.rows[pivot] {
			row[to] = min(row[to], toPivot+onward)
		}
		relaxed = true
	}
	if relaxed {
		return slices.Max(row[:])
	}
	return most
}
