package paths

// floydSmall is Floyd-Warshall, which lets paths pass through one more site, the pivot, at each step.
// Here a step takes three, so that each row is read and written a third as often.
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
