package parse

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/caucus/caucus/internal/analysis/latency"
)

// positional is a square matrix, or a triangle, that has labels on one side or none. Its sites are
// numbered by position, since their names may be known only at the last row.
type positional struct {
	// header may be empty.
	header row
	// labels is 1 if each row starts with its site's name, or else 0.
	labels int
	body   []row

	found samples
	// names has each row's label, and ends the number of its line and of its cells.
	names []string
	ends  [][2]int
	// columns is as many as a row has reached.
	columns []column
	// strict is 1 for a triangle that leaves out the diagonal, and with it one row.
	slope, strict int
}

// positionalMatrix returns nil if the table is more likely an edge list.
func positionalMatrix(t *table, header row, body []row) *positional {
	labels := 0
	if isWorded(body, 0) {
		labels = 1
	}
	if isWorded(body, labels) || labels == 1 && header.cells != nil {
		return nil
	}
	if header.cells == nil && len(body) > 2 && isSequence(body[0].cells) && hasZeroDiagonal(body[1:]) && !hasZeroDiagonal(body) {
		header, body = body[0], body[1:] // pandas numbers the columns
	}
	if m := (&positional{header: header, labels: labels, body: body, slope: slope(body)}); m.looksSquare(t) {
		return m
	}
	return nil
}

// looksSquare tells a matrix from an edge list of numbered nodes, which has few columns, and whole
// numbers in the first two.
func (m *positional) looksSquare(t *table) bool {
	width := len(m.body[0].cells) - m.labels
	if width > widestEdgeList || m.slope != 0 {
		return true
	}
	square := t.whole && (len(m.body) == width || len(m.body) == m.body[0].width()-m.labels)
	numbered := !slices.ContainsFunc(m.body, func(next row) bool { return !isCount(next.cell(1)) || m.labels == 0 && !isCount(next.cell(0)) })
	if !numbered {
		return square || width > 3 && (m.labels == 1 || !isCount(m.body[len(m.body)/2].cell(0)))
	}
	return (square || width > 3) && hasLeastDiagonal(m.body, m.labels)
}

func (r *reader) readPositional(t *table, m *positional) error {
	if err := r.beginMatrix(t, cmp.Or(m.header.at, m.body[0].at)); err != nil {
		return err
	}
	if m.header.cells == nil && m.labels == 0 && m.slope != 0 && valueOf(m.body[0].cell(0)) != 0 {
		m.strict = 1
	}
	for next := range t.from(m.body[0].at) {
		if !hasNumber(next) && countProse(next.cells) > 0 {
			r.skipRow(t, next)
		} else if err := r.readPositionalRow(m, next); err != nil {
			return t.errorAt(next.at, err)
		}
	}
	size := len(m.names) + m.strict
	if width := cmp.Or(m.header.width(), len(m.columns)); size < len(m.columns) || size != width && (size != width+1 || m.header.cells != nil) {
		return fmt.Errorf("a matrix without labels on both sides must be square, and this has %d rows and %d columns; "+
			"complete it, or label its rows and columns", len(m.names), max(width, len(m.columns)))
	}
	for i, end := range m.ends {
		want := map[int]int{0: size, 1: i + 1, -1: len(m.names) - i}[m.slope] + m.labels
		// A blank at the very end of the diagonal may be left off.
		if cells := end[1]; m.slope != 0 && cells > want || cells < want && (cells < want-1 || m.slope != 0 || t.collapsed || i != size-1) {
			return t.errorAt(end[0], wrongWidth(cells, want))
		}
	}
	sites, err := r.namePositions(m, size)
	if err == nil {
		r.adopt(&m.found, sites)
	}
	return err
}

func (r *reader) readPositionalRow(m *positional, next row) error {
	from, shift := len(m.names), 0
	if m.slope > 0 {
		from += m.strict
	} else if m.slope < 0 {
		shift = from + m.strict
	}
	m.names, m.ends = append(m.names, latency.Display(next.cells[0])), append(m.ends, [2]int{next.at, len(next.cells)})
	for c := len(m.columns); c < shift+next.width()-m.labels; c++ {
		_, unit := cutUnit(m.header.cell(c))
		m.columns = append(m.columns, column{cmp.Or(m.header.cell(c), strconv.Itoa(c+1)), c, cmp.Or(unit, r.unit)})
	}
	if max(from+1, len(m.columns)) > latency.MaxSites {
		return errTooManySites
	}
	if m.labels > 0 {
		if err := checkLabel(next.cells[0]); err != nil {
			return err
		}
	}
	m.found.reserve(max(from+1, len(m.columns)))
	m.found.first[from].Grow(len(m.columns))
	return r.readCells(&m.found, from, next.from(m.labels), m.columns[shift:])
}

func (r *reader) namePositions(m *positional, size int) ([]int, error) {
	sites, labels := make([]int, size), map[int]string{}
	for i := range sites {
		label := strconv.Itoa(i + 1)
		if m.header.cells != nil {
			label, _ = cutUnit(m.header.cells[i])
		} else if m.labels > 0 {
			label = m.names[i]
		}
		var err error
		if sites[i], err = r.sites.site(label, 1); err != nil {
			return nil, err
		}
		if other, taken := labels[sites[i]]; taken {
			return nil, oneSite(other, label)
		}
		labels[sites[i]] = label
	}
	return sites, nil
}
