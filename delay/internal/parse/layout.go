package parse

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/caucus/caucus/internal/analysis/latency"
)

// matrix is the layout of a table with a row and a column for each site.
type matrix struct {
	// header labels each column. Columns that stand for no site have an empty label, but for the corner.
	header row
	// labels is the column that names each row, or -1 if rows come in the order of rowNames.
	labels   int
	rowNames []string
	// body is the first rows of figures.
	body []row
	// named is set if the labels in header are the file's own.
	named bool
}

// mostRowsMatched is how many row labels are sought in a header.
const mostRowsMatched = 1000

// labelledMatrix returns the layout in which header and one column of body name the same sites, or nil.
func labelledMatrix(t *table, header row, body []row) *matrix {
	if header.width() < 2 {
		return nil
	}
	worded := 2*countProse(header.cells[1:]) >= header.width() || !hasNumber(header)
	candidates := []int{0, 1, 2, body[0].width() - 1}
	if !worded {
		if candidates = candidates[:1]; !isNumberedHeader(header, body[0]) {
			return nil
		}
	}
	for _, labels := range candidates {
		rowKeys := keysOf(body[:min(len(body), mostRowsMatched)], labels)
		aligned := header
		if labels == 0 {
			aligned.cells = alignHeader(t, header, body, rowKeys)
		}
		var matches, numbers, words int
		for c, label := range aligned.cells {
			if label, _ = cutUnit(label); c != labels && rowKeys[latency.Key(label)] {
				n, w := census(body[:min(len(body), fewRows)], c)
				matches, numbers, words = matches+1, numbers+n, words+w
			}
		}
		if matches > 0 && 2*matches >= min(len(rowKeys), aligned.width()-1) && (numbers > words || words == 0) && !namesSites(body, labels, aligned) {
			return &matrix{header: aligned, labels: labels, body: body, named: true}
		}
	}
	return nil
}

// namesSites reports whether the cell beside a row's label is a second site, as in an edge list whose
// first row happens to hold labels from further down.
func namesSites(body []row, labels int, header row) bool {
	if header.width() != 3 || labels > 1 {
		return false
	}
	numbers, words := census(body, 1-labels)
	return words > numbers
}

// isNumberedHeader tells a header of nodes' numbers from the first row of a matrix that has no labels.
func isNumberedHeader(header, first row) bool {
	labels := header.cells[1:header.width()]
	if slices.ContainsFunc(labels, func(cell string) bool { return !isCount(cell) }) {
		return false
	}
	switch classify(header.cells[0]) {
	case prose:
		return true
	case blank: // a corner, unless the whole diagonal is blank
		return isSequence(labels) || !isBlank(first.cell(1)) && first.cell(0) == labels[0] && !isBlank(first.cell(0))
	default:
		return isSequence(header.cells) && len(first.cells) == len(header.cells)+1
	}
}

// isSequence reports whether cells count up from 0 or 1.
func isSequence(cells []string) bool {
	start, _ := strconv.Atoi(cells[0])
	for i, cell := range cells {
		if cell != strconv.Itoa(start+i) {
			return false
		}
	}
	return start <= 1
}

func keysOf(rows []row, column int) map[string]bool {
	keys := map[string]bool{}
	for _, next := range rows {
		// A row of words is a footnote or a later table's header, whose corner is no site.
		if label := next.cell(column); label != "" && len(label) <= longestName && (hasNumber(next) || countProse(next.cells) < 2) {
			keys[latency.Key(label)] = true
		}
	}
	return keys
}

// alignHeader gives the header exactly one cell above the row labels. It has none where blank space
// separates cells, or R wrote the file, and may have several words there.
func alignHeader(t *table, header row, body []row, rowKeys map[string]bool) []string {
	if rowKeys[latency.Key(header.cells[0])] {
		return append([]string{""}, header.cells...)
	}
	if extra := len(header.cells) - len(body[0].cells); t.collapsed && extra > 0 && rowKeys[latency.Key(header.cell(extra+1))] &&
		!slices.ContainsFunc(header.cells[:extra+1], func(word string) bool { return rowKeys[latency.Key(word)] }) {
		return header.cells[extra:]
	}
	return header.cells
}

// positionalMatrix returns the layout of a matrix that has labels on one side or none, or nil if the
// table is more likely an edge list.
func (r *reader) positionalMatrix(t *table, header row, body []row) (*matrix, error) {
	skip := 0
	if numbers, words := census(body, 0); words > numbers {
		skip = 1
	}
	if numbers, words := census(body, skip); words > numbers || skip == 1 && header.cells != nil {
		return nil, nil
	}
	if header.cells == nil && len(body) > 2 && isSequence(body[0].cells) && hasZeroDiagonal(body[1:]) && !hasZeroDiagonal(body) {
		header, body = body[0], body[1:] // pandas numbers the columns
	}
	m := &matrix{labels: skip - 1, body: body, named: header.cells != nil}
	if !m.looksSquare(t, skip) {
		return nil, nil
	}
	names, err := r.nameRows(t, body, skip)
	if err != nil {
		return nil, err
	}
	m.rowNames = names
	if corner, _ := parseNumeral(body[0].cell(0)); m.named {
		names = header.cells[:header.width()]
		m.rowNames = names
	} else if slope(body) != 0 && corner.value != 0 { // the diagonal is left out, and with it one row
		names = append(names, strconv.Itoa(len(names)+1))
		m.rowNames = names[max(slope(body), 0):][:len(names)-1]
	}
	m.header = row{at: cmp.Or(header.at, body[0].at), cells: append(make([]string, skip), names...)}
	return m, nil
}

func notSquare(rows, columns int) error {
	return fmt.Errorf("a matrix without labels on both sides must be square, and this has %d rows and %d columns; "+
		"complete it, or label its rows and columns", rows, columns)
}

// looksSquare tells a matrix from an edge list of numbered nodes, which has few columns, and whole
// numbers in the first two.
func (m *matrix) looksSquare(t *table, skip int) bool {
	const widestEdgeList = 12
	width := len(m.body[0].cells) - skip
	if width > widestEdgeList || slope(m.body) != 0 {
		return true
	}
	square := t.whole && (len(m.body) == width || len(m.body) == m.body[0].width()-skip)
	numbered := !slices.ContainsFunc(m.body, func(next row) bool { return !isCount(next.cell(1)) || skip == 0 && !isCount(next.cell(0)) })
	if !numbered {
		return square || width > 3 && (skip == 1 || !isCount(m.body[len(m.body)/2].cell(0)))
	}
	return (square || width > 3) && hasLeastDiagonal(m.body, skip)
}

// hasLeastDiagonal reports whether each row is nearest to itself, or silent about that.
func hasLeastDiagonal(rows []row, skip int) bool {
	for i, next := range rows {
		if i+skip > len(next.cells) {
			return false
		}
		own, _ := parseNumeral(next.cell(i + skip))
		for _, cell := range next.cells[skip:] {
			if other, _ := parseNumeral(cell); own.value > 0 && other.value > 0 && other.value < own.value {
				return false
			}
		}
	}
	return true
}

// slope is 1 for a triangle in which each row is a cell longer than the last, -1 if shorter, or else 0.
func slope(rows []row) int {
	if len(rows) < 2 {
		return 0
	}
	step := len(rows[1].cells) - len(rows[0].cells)
	for i, next := range rows[:min(len(rows), 3)] {
		if len(next.cells) != len(rows[0].cells)+i*step {
			return 0
		}
	}
	if step != 1 && step != -1 {
		return 0
	}
	return step
}

func hasZeroDiagonal(rows []row) bool {
	for i, next := range rows {
		if own, ok := parseNumeral(next.cell(i)); !ok || own.value != 0 {
			return false
		}
	}
	return true
}

// nameRows returns each row's label, or its number where skip is 0.
func (r *reader) nameRows(t *table, body []row, skip int) (names []string, err error) {
	if width := body[0].width(); !t.whole && skip == 0 && slope(body) == 0 && width == len(body[0].cells) {
		// A large matrix is not read twice to count its rows. They are checked as they come.
		for number := range width {
			names = append(names, strconv.Itoa(number+1))
		}
		return names, nil
	}
	widest := 0
	for next := range t.from(body[0].at) {
		if isFootnote(next) {
			continue
		}
		name := strconv.Itoa(len(names) + 1)
		if skip > 0 {
			name = next.cells[0]
		}
		if names, widest = append(names, name), max(widest, next.width()-skip); max(len(names), widest) > r.MaxSites {
			return nil, tooManySites(r.MaxSites)
		}
	}
	if len(names) != widest && len(names) != widest+1 {
		return nil, notSquare(len(names), widest)
	}
	return names, nil
}

func isFootnote(next row) bool {
	return !hasNumber(next) && countProse(next.cells) > 0
}
