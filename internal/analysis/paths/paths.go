// Package paths finds the shortest paths between all sites of a network, in whole numbers so that equal
// paths are exactly equal. Planning, the study and live clusters all use it.
package paths

import "slices"

// Far stands for "no link". Adding a few of them together does not overflow.
const Far = 1 << 60

// smallTable is the most sites for which nothing beats plain Floyd-Warshall on one core.
const smallTable = 128

// Table holds a delay from each of Size sites to each other, row by row. None is negative, and the
// diagonal is zero.
type Table struct {
	Size  int
	Cells []int64
}

// NewTable returns a table of zeros.
func NewTable(size int) Table { return Table{size, make([]int64, size*size)} }

// Row returns the delays from one site.
func (t Table) Row(site int) []int64 { return t.Cells[site*t.Size:][:t.Size] }

// Shorten replaces each link's delay with that of the shortest path, or leaves Far where there is none.
// It allocates nothing for a small table.
func (t Table) Shorten() {
	if t.Size <= smallTable {
		t.floydSmall()
		return
	}
	sources := make([]int, t.Size)
	for site := range sources {
		sources[site] = site
	}
	t.shortenRows(sources)
}

// Fill is [Table.Shorten] for a caller that wants only the cells that are Far, and so is quick when few
// rows have one. Any other cell may be shortened or not.
func (t Table) Fill() {
	if t.Size <= smallTable {
		t.floydSmall()
		return
	}
	var sources []int
	for site := range t.Size {
		if slices.Contains(t.Row(site), Far) {
			sources = append(sources, site)
		}
	}
	if len(sources) > 0 {
		t.shortenRows(sources)
	}
}

// shortenRows picks the method. Most links of most networks lie on no shortest path, and searching the
// rest takes little more than n² steps. Where detours never pay, as when every hop adds a fixed delay,
// all links matter, and the n³ steps of Floyd-Warshall are the cheapest to be had.
func (t Table) shortenRows(sources []int) {
	// A few sources are quicker to scan than to prepare for. Otherwise a search was measured to beat
	// Floyd-Warshall while a site's useful links reach a fifth of the others, or a tenth if it is symmetric.
	if len(sources) <= t.Size/40 {
		t.scanFrom(sources)
		return
	}
	if degree := t.typicalDegree(); degree > t.Size/10 {
		if symmetric := t.symmetric(); symmetric || degree > t.Size/5 {
			t.floydLarge(symmetric)
			return
		}
	}
	t.searchFrom(sources, t.usefulLinks())
}
