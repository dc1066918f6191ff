package paths

import "github.com/caucus/caucus/internal/analysis/spread"

// Floyd-Warshall lets paths pass through one more site, the pivot, at each step. Here a step takes a
// panel of pivots. Once the panel's own rows allow for each other, every other row needs only one visit,
// and is read and written once for every three pivots.

// largePanel is as many rows as stay in the cache while the rest of the table streams past them.
const largePanel = 30

func (t Table) floydSmall() {
	size, last := t.Size, t.Size-1
	for first := 0; first < size; first += 3 {
		i, j, k := first, min(first+1, last), min(first+2, last)
		a, b, c := t.Row(i), t.Row(j), t.Row(k)
		// The best ways between the three pivots come first, and then one sweep settles all their rows.
		ab, ac := min(a[j], a[k]+c[j]), min(a[k], a[j]+b[k])
		ba, bc := min(b[i], b[k]+c[i]), min(b[k], b[i]+a[k])
		ca, cb := min(c[i], c[j]+b[i]), min(c[j], c[i]+a[j])
		for to, x := range a {
			y, z := b[to], c[to]
			a[to], b[to], c[to] = min(x, ab+y, ac+z), min(y, ba+x, bc+z), min(z, ca+x, cb+y)
		}
		for site := range size {
			if site < i || site > k {
				row := t.Row(site)
				relaxThree(row, a, b, c, row[i], row[j], row[k])
			}
		}
	}
}

// floydLarge does half the work on a symmetric table, by keeping only the cells below the diagonal up to date.
func (t Table) floydLarge(symmetric bool) {
	for first := 0; first < t.Size; first += largePanel {
		last := min(first+largePanel, t.Size) - 1
		if symmetric {
			t.mirror(first, last)
		}
		for pivot := first; pivot <= last; pivot++ {
			for site := first; site <= last; site++ {
				relax(t.Row(site), t.Row(pivot), t.Row(site)[pivot])
			}
		}
		spread.Each(t.Size, func(site int) {
			if site < first || site > last {
				t.relaxByPanel(site, first, last, symmetric)
			}
		})
	}
	if symmetric {
		spread.Each(t.Size, func(site int) { t.mirror(site, site) })
	}
}

func (t Table) relaxByPanel(site, first, last int, symmetric bool) {
	row := t.Row(site)
	for i := first; i <= last; i += 3 {
		j, k := min(i+1, last), min(i+2, last)
		a, b, c := t.Row(i), t.Row(j), t.Row(k)
		if symmetric {
			relaxThree(row[:site], a, b, c, a[site], b[site], c[site])
		} else {
			relaxThree(row, a, b, c, row[i], row[j], row[k])
		}
	}
}

// mirror copies into some rows, above the diagonal, what their columns hold below it.
func (t Table) mirror(first, last int) {
	for to := first + 1; to < t.Size; to++ {
		for from := first; from <= min(last, to-1); from++ {
			t.Cells[from*t.Size+to] = t.Cells[to*t.Size+from]
		}
	}
}

func (t Table) symmetric() bool {
	for from := range t.Size {
		for to, delay := range t.Row(from)[:from] {
			if delay != t.Cells[to*t.Size+from] {
				return false
			}
		}
	}
	return true
}

// relax lets a row's paths go through a pivot, given the pivot's row and the delay to it.
func relax(row, pivot []int64, toPivot int64) {
	pivot = pivot[:len(row)]
	for to, direct := range row {
		row[to] = min(direct, toPivot+pivot[to])
	}
}

// relaxThree is relax for three pivots. Inlined, it would share its registers with the caller's loops
// and spill them.
//
//go:noinline
func relaxThree(row, a, b, c []int64, toA, toB, toC int64) {
	a, b, c = a[:len(row)], b[:len(row)], c[:len(row)]
	for to, direct := range row {
		row[to] = min(direct, toA+a[to], toB+b[to], toC+c[to])
	}
}
