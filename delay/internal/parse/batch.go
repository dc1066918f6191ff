package parse

import (
	"iter"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// batchSize is how much text one goroutine splits and converts at a time.
const batchSize = 1 << 16

// batch is some lines, split into cells and converted to numbers. Its memory is used again and again.
type batch struct {
	ready    sync.WaitGroup
	splitter *splitter
	lines    []string
	rows     []row
	cells    []string
	numerals []numeral
}

// splitRows yields the lines as batches of rows, in order, while every core prepares those to come.
func splitRows(lines iter.Seq2[int, string], sep separator) iter.Seq[[]row] {
	return func(yield func([]row) bool) {
		ring := make([]batch, 4*min(runtime.GOMAXPROCS(0), 8))
		turn, size := 0, 0
		// advance starts on the batch that was being filled, and empties the oldest to be filled next.
		advance := func() bool {
			ring[turn].ready.Go(ring[turn].split)
			turn, size = (turn+1)%len(ring), 0
			return yield(ring[turn].take())
		}
		for at, line := range lines {
			b := &ring[turn]
			if b.splitter == nil {
				b.splitter = newSplitter(sep)
			}
			b.lines, b.rows = append(b.lines, line), append(b.rows, row{at: at})
			if size += len(line) + len("\n"); size >= batchSize && !advance() {
				return
			}
		}
		for range ring {
			if !advance() {
				return
			}
		}
	}
}

func (b *batch) split() {
	for i, line := range b.lines {
		next := &b.rows[i]
		if next.comment = isComment(line); next.comment {
			line = strings.TrimLeft(line, "#%/ ")
		}
		start := len(b.cells)
		b.cells = b.splitter.split(b.cells, line)
		b.numerals = slices.Grow(b.numerals, len(b.cells)-start)[:len(b.cells)]
		next.cells, next.numerals = b.cells[start:], b.numerals[start:]
		for c, cell := range next.cells {
			next.numerals[c].parsePlain(cell)
		}
	}
}

// take waits for the rows, and empties the batch. They are valid until it is filled again.
func (b *batch) take() []row {
	b.ready.Wait()
	rows := b.rows
	b.lines, b.rows, b.cells, b.numerals = b.lines[:0], b.rows[:0], b.cells[:0], b.numerals[:0]
	return rows
}
