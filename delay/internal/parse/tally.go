package parse

import (
	"cmp"
	"slices"
	"time"
)

// tally gathers measurements while the number of sites is still unknown. A matrix announces about how
// many it has, and its figures go straight to their cells; all others wait in a list.
type tally struct {
	size  int
	cells []int64
	// waiting grows by blocks, so that a long edge list is never copied.
	waiting [][]measurement
	count   int
}

type measurement struct {
	from, to int32
	figure   time.Duration
}

const measurementsPerBlock = 1 << 12

// resize makes room for the cells of that many sites, at least as many as before.
func (t *tally) resize(size int) {
	if size == t.size {
		return
	}
	cells := make([]int64, size*size)
	for from := range t.size {
		copy(cells[from*size:], t.cells[from*t.size:][:t.size])
	}
	t.size, t.cells = size, cells
}

// startRow writes to a row that is still empty. Fresh memory that is read first, as add does, is
// faulted in twice.
func (t *tally) startRow(from int) {
	if from < t.size {
		clear(t.cells[from*t.size:][:t.size])
	}
}

func (t *tally) add(from, to int, figure time.Duration) {
	t.count++
	if from < t.size && to < t.size && t.cells[from*t.size+to] == 0 {
		t.cells[from*t.size+to] = int64(figure)
		return
	}
	if n := len(t.waiting); n == 0 || len(t.waiting[n-1]) == measurementsPerBlock {
		t.waiting = append(t.waiting, make([]measurement, 0, measurementsPerBlock))
	}
	block := &t.waiting[len(t.waiting)-1]
	*block = append(*block, measurement{int32(from), int32(to), figure})
}

// settle returns every cell, with the median in those that were measured more than once, and their count.
func (t *tally) settle(size int) (cells []int64, repeated int) {
	t.resize(size)
	for i, block := range t.waiting {
		t.waiting[i] = slices.DeleteFunc(block, func(m measurement) bool {
			first := *t.cell(m) == 0
			if first {
				*t.cell(m) = int64(m.figure)
			}
			return first
		})
	}
	repeats := slices.Concat(t.waiting...)
	slices.SortFunc(repeats, func(a, b measurement) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to)) })
	var figures []time.Duration
	for ; len(repeats) > 0; repeated++ {
		cell := t.cell(repeats[0])
		figures = append(figures[:0], time.Duration(*cell))
		for ; len(repeats) > 0 && t.cell(repeats[0]) == cell; repeats = repeats[1:] {
			figures = append(figures, repeats[0].figure)
		}
		slices.Sort(figures)
		*cell = int64(figures[(len(figures)-1)/2]+figures[len(figures)/2]) / 2
	}
	return t.cells, repeated
}

func (t *tally) cell(m measurement) *int64 { return &t.cells[int(m.from)*t.size+int(m.to)] }
