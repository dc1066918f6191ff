package parse

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
)

// row is one line of a table. Its cells are valid until the next row is read.
type row struct {
	at    int
	cells []string
	// numerals, if there are any, holds what parsePlain made of each cell.
	numerals []numeral
	comment  bool
	// unit is what the comments just above the row declare, or 0.
	unit time.Duration
}

func (r row) cell(column int) string {
	if column < 0 || column >= len(r.cells) {
		return ""
	}
	return r.cells[column]
}

// from returns the row without the cells before that column.
func (r row) from(column int) row {
	r.cells, r.numerals = r.cells[min(column, len(r.cells)):], r.numerals[min(column, len(r.numerals)):]
	return r
}

// width is the number of cells up to the last that is not empty.
func (r row) width() int {
	width := len(r.cells)
	for width > 0 && r.cells[width-1] == "" {
		width--
	}
	return width
}

// table is rows of text whose layout is still to be found. They can be read only once.
type table struct {
	// next gives several rows at a time, since a switch to their source costs as much as a short row.
	next    func() ([]row, bool)
	stop    func()
	pending []row
	// noun is what messages call a row.
	noun string
	// collapsed is set where an empty cell leaves no trace, so a short row cannot be trusted.
	collapsed bool

	// head holds copies of the first rows, and all of them if whole is set.
	head     []row
	comments []row
	whole    bool
}

const (
	// fewRows is enough rows to judge a layout by.
	fewRows = 30
	// mostTitleRows is how far down a header is looked for.
	mostTitleRows = 200
	// widestEdgeList is the most columns that a list of numbered nodes is expected to have.
	widestEdgeList = 12
)

func (t *table) errorAt(at int, err error) error { return fmt.Errorf("%s %d: %w", t.noun, at, err) }

// newTable reads the first rows. The caller must call stop.
func newTable(noun string, rows iter.Seq[[]row]) *table {
	t := &table{noun: noun}
	t.next, t.stop = iter.Pull(rows)
	for budget := 1 << 15; budget >= 0 || len(t.head) <= fewRows; {
		next, more := t.nextRow()
		if t.whole = !more; t.whole {
			break
		}
		t.head, budget = append(t.head, next.clone()), budget-len(next.cells)
	}
	return t
}

func (r row) clone() row { return row{at: r.at, cells: slices.Clone(r.cells), unit: r.unit} }

// nextRow passes over comments and empty rows.
func (t *table) nextRow() (row, bool) {
	var unit time.Duration
	for more := true; more; t.pending, more = t.next() {
		for i, next := range t.pending {
			if !next.comment && next.width() > 0 {
				t.pending, next.unit = t.pending[i+1:], unit
				return next, true
			}
			if unit = cmp.Or(next.declaredUnit(), unit); next.width() > 0 && len(t.head) == 0 && len(t.comments) < mostTitleRows {
				t.comments = append(t.comments, next.clone())
			}
		}
	}
	return row{}, false
}

// declaredUnit takes the row as a title.
func (r row) declaredUnit() time.Duration {
	return unitOfTitle(strings.TrimSpace(strings.Join(r.cells, " ")))
}

// from yields the rows that hold something, from the one in the head with that number on.
func (t *table) from(at int) iter.Seq[row] {
	return func(yield func(row) bool) {
		for _, next := range t.head {
			if next.at >= at && !yield(next) {
				return
			}
		}
		for next, more := t.nextRow(); more && yield(next); {
			next, more = t.nextRow()
		}
	}
}

// readTable finds the layout, trying first those that a header proves and last those that only the
// table's shape suggests.
func (r *reader) readTable(t *table) error {
	defer t.stop()
	if slices.ContainsFunc(t.head, func(next row) bool { return len(next.cells) >= widest }) {
		return errTooManySites
	}
	figured := 0
	for i, header := range upTo(t.head, mostTitleRows) {
		if figured++; !hasNumber(header) {
			figured = 0
		} else if figured > 5 { // well into the figures, and past any title
			break
		}
		below := t.head[i+1:]
		first := slices.IndexFunc(upTo(below, fewRows), hasNumber)
		if first < 0 {
			continue
		}
		if m := labelledMatrix(t, header, below); m != nil {
			return r.readMatrix(t, m)
		}
		from, to := namedEnds(header.cells)
		if len(from) > 0 && len(to) > 0 && header.width() >= 3 && !hasNumber(header) && (!t.collapsed || below[first].width() == header.width()) {
			return r.readEdges(t, header, below)
		}
	}
	header, body := t.splitHead()
	if len(body) == 0 {
		return errors.New("it has no rows of figures; give a matrix, or rows of two sites and their delay")
	}
	for _, title := range t.head {
		if title.at < body[0].at && hasNumber(title) {
			r.skipRow(t, title)
		}
	}
	if m := clientTable(t, body); m != nil {
		return r.readMatrix(t, m)
	}
	if m := positionalMatrix(t, header, body); m != nil {
		return r.readPositional(t, m)
	}
	return r.readEdges(t, header, body)
}

// splitHead finds where the figures start, and the header above them if there is one.
func (t *table) splitHead() (header row, body []row) {
	start := 0
	for start < len(t.head) && (!hasNumber(t.head[start]) || isTitle(t.head[start], t.head[start+1:])) {
		start++
	}
	if body = t.head[start:]; len(body) == 0 {
		return row{}, nil
	}
	for i := start - 1; i >= 0; i-- {
		above := t.head[i]
		fits := len(above.cells) == len(body[0].cells) || !t.collapsed && len(above.cells) >= body[0].width()
		switch {
		case !fits || isUnitsRow(above):
		case isFailedMeasurement(above, body):
			body = t.head[i:]
		case above.width() > 1:
			return above, t.head[i+1:]
		}
	}
	if n := len(t.comments); n > 0 && t.comments[n-1].width() == body[0].width() {
		if from, to := namedEnds(t.comments[n-1].cells); len(from) > 0 && len(to) > 0 {
			header = t.comments[n-1]
		}
	}
	return header, body
}

// isTitle reports whether a row with a number in it, such as "Samples,100" or a count of nodes, is too
// short to belong to the even rows below it.
func isTitle(first row, below []row) bool {
	return len(below) >= 2 && first.width() <= 2 && below[0].width() > first.width() && len(below[0].cells) == len(below[1].cells) &&
		(len(first.cells) < len(below[0].cells) || countProse(first.cells) > 0 && countProse(below[0].cells) > 1)
}

// isFailedMeasurement tells "a,b,N/A" and "a,b,about 7" from a header.
func isFailedMeasurement(above row, body []row) bool {
	if body[0].width() != 3 || !isNumber(body[0].cell(2)) || above.cell(0) == "" || above.cell(1) == "" || typicality(above.cell(2)) > 0 {
		return false
	}
	recurs := func(name string) bool {
		return slices.ContainsFunc(body, func(next row) bool { return next.cell(0) == name || next.cell(1) == name })
	}
	return isBlank(above.cell(2)) || recurs(above.cell(0)) && recurs(above.cell(1))
}

func isUnitsRow(next row) bool {
	return !slices.ContainsFunc(next.cells, func(cell string) bool {
		return !isBlank(cell) && strings.Trim(cell, "-=") != "" && unitOfTitle(cell) == 0
	})
}

func hasNumber(next row) bool { return slices.ContainsFunc(next.cells, isNumber) }

func countProse(cells []string) (count int) {
	for _, cell := range cells {
		if isProse(cell) {
			count++
		}
	}
	return count
}

// census counts what a column holds.
func census(rows []row, column int) (numbers, words int) {
	for _, next := range rows {
		if cell := next.cell(column); isNumber(cell) {
			numbers++
		} else if !isBlank(cell) {
			words++
		}
	}
	return numbers, words
}

// isWorded reports whether a column holds more words than numbers.
func isWorded(rows []row, column int) bool {
	numbers, words := census(rows, column)
	return words > numbers
}

// isCount reports whether a cell could be a node's number.
func isCount(cell string) bool {
	_, err := strconv.ParseUint(latency.WholeNumber(cell), 10, 64)
	return err == nil
}

// readTitles takes the unit from the text above the row with that number.
func (r *reader) readTitles(t *table, at int) {
	for _, title := range slices.Concat(t.comments, t.head) {
		if title.at < at {
			r.unit = cmp.Or(title.declaredUnit(), r.unit)
		}
	}
}

// cutUnitsRow takes a row of units, which may be empty, off the top of a table's body. The row of a
// site named "s" or "x" is none.
func cutUnitsRow(body []row) (units row, rest []row) {
	if len(body) > 1 && isUnitsRow(body[0]) && (len(body[0].cells[0]) > 2 || slices.Contains([]string{"", "-", "ms"}, body[0].cells[0])) {
		return body[0], body[1:]
	}
	return row{}, body
}

func (r *reader) skipRow(t *table, next row) {
	r.skip(func() string { return fmt.Sprintf("%s %d (%.24q)", t.noun, next.at, cmp.Or(next.cells...)) })
}
