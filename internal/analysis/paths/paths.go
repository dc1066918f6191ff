// Package paths finds the shortest paths between all sites of a network, in whole numbers so that equal
// paths are exactly equal. Planning, the study and live clusters all use it.
package paths

import "slices"

// Far stands for "no link". Adding a few of them together does not overflow.
const Far = 1 << 60

// smallTable is the most sites for which nothing beats plain Floyd-Warshall on one core.
const smallTable = 128

// Table holds a delay from each of Size sites to each other, row by row. None is negative, and the
// diagonal is zero. Size is at most 65,536.
type Table struct {
	Size  int
	Cells []int64
}

// NewTable returns a table of zeros.
func NewTable(size int) Table {
	t := Table{size, make([]int64, size*size)}
	preferHugePages(t.Cells)
	return t
}

// Row returns the delays from one site.
func (t Table) Row(site int) []int64 { return t.Cells[site*t.Size:][:t.Size] }

// Progress is told now and then what share of the work is done. It may be nil, and its calls may overlap.
type Progress func(share float64)

func (p Progress) tell(done, total int) {
	if p != nil {
		p(float64(done) / float64(total))
	}
}

// Shorten replaces each link's delay with that of the shortest path, or leaves Far where there is none.
// It allocates nothing for a small table.
func (t Table) Shorten() {
	if t.Size <= smallTable {
		t.floydSmall()
		return
	}
	t.ShortenRows(t.sites(), nil)
}

// Fill is [Table.Shorten] for a caller that wants only the cells that are Far, and so is quick when few
// rows have one. Any other cell may be shortened or not.
func (t Table) Fill() {
	if t.Size <= smallTable {
		t.floydSmall()
		return
	}
	t.ShortenRows(slices.DeleteFunc(t.sites(), func(site int) bool { return !slices.Contains(t.Row(site), Far) }), nil)
}

func (t Table) sites() []int {
	sites := make([]int, t.Size)
	for site := range sites {
		sites[site] = site
	}
	return sites
}

// ShortenRows is [Table.Shorten] for the paths from some sites, whose list it reorders. The other rows may
// be shortened or not.
//
// It picks the method. A sparse network is searched from each source in turn. On a dense one, most links
// lie on no shortest path and are pruned, and the rest are followed for many sources at once.
func (t Table) ShortenRows(sources []int, progress Progress) {
	// These are where the methods were measured to break even, as shares of the sites: the most sources that
	// are quicker to scan than to prepare for, and the most links of a site for which a plain search wins.
	fewSources, fewLinks := t.Size/200, t.Size/100
	switch {
	case len(sources) == 0:
	case t.Size <= smallTable:
		t.floydSmall()
	case len(sources) <= fewSources:
		t.scanFrom(sources, progress)
	case t.hasAtMost(max(fewLinks, 8) * t.Size):
		t.searchFrom(sources, t.linksOf(t.newSiteSets()), progress)
	default:
		t.searchDense(sources, progress)
	}
}

func (t Table) hasAtMost(links int) bool {
	links += t.Size // the diagonal
	for _, delay := range t.Cells {
		if delay < Far {
			if links--; links < 0 {
				return false
			}
		}
	}
	return true
}

func (t Table) searchDense(sources []int, progress Progress) {
	order := t.byNeighbourhood(t.sites())
	if len(sources) == t.Size {
		sources = order
	} else {
		t.byNeighbourhood(sources)
	}
	t.searchInGroups(sources, t.linksOf(t.prune(order)), progress)
}
