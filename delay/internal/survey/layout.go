package survey

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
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

// labelledMatrix returns the layout in which header and one column of body name the same sites, or nil.
func labelledMatrix(t *table, header row, body []row) *matrix {
	if len(body) == 0 || header.width() < 2 {
		return nil
	}
	worded := 2*countProse(header.cells) > header.width() || !slices.ContainsFunc(header.cells, isNumber)
	if !worded && !isNumberedHeader(header, body[0]) {
		return nil
	}
	for _, labels := range []int{0, 1, 2, body[0].width() - 1} {
		rowKeys := keysOf(body, labels)
		aligned := header
		if labels == 0 {
			aligned.cells = alignHeader(t, header, body, rowKeys)
		}
		var matches, numbers, words int
		for c, label := range aligned.cells {
			if label, _ = cutUnit(label); c != labels && rowKeys[Key(label)] {
				n, w := census(body[:min(len(body), mostTitleRows)], c)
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
		if label := next.cell(column); label != "" && len(label) <= longestName {
			keys[Key(label)] = true
		}
	}
	return keys
}

// alignHeader gives the header exactly one cell above the row labels. It has none where blank space
// separates cells, or R wrote the file, and may have several words there.
func alignHeader(t *table, header row, body []row, rowKeys map[string]bool) []string {
	if rowKeys[Key(header.cells[0])] {
		return append([]string{""}, header.cells...)
	}
	if extra := len(header.cells) - len(body[0].cells); t.collapsed && extra > 0 && rowKeys[Key(header.cell(extra+1))] &&
		!slices.ContainsFunc(header.cells[:extra+1], func(word string) bool { return rowKeys[Key(word)] }) {
		return header.cells[extra:]
	}
	return header.cells
}

// positionalMatrix returns the layout of a matrix that has labels on one side or none, or nil if the
// table is more likely an edge list.
func (r *reader) positionalMatrix(t *table, header row, body []row) (*matrix, error) {
	m := &matrix{labels: -1, body: body}
	skip := 0
	if numbers, words := census(body, 0); words > numbers {
		skip = 1
	}
	if numbers, words := census(body, skip); words > numbers || skip == 1 && header.at > 0 {
		return nil, nil
	}
	if header.at == 0 && skip == 0 && len(body) > 2 && isSequence(body[0].cells) && hasLeastDiagonal(body[1:], 0) && !hasLeastDiagonal(body, 0) {
		m.body = body[1:] // pandas numbers the columns
		header = body[0]
	}
	width := m.body[0].width() - skip
	if !m.looksSquare(t, skip) {
		return nil, nil
	}
	names, widest, err := r.nameRows(t, m.body[0].at, skip)
	if err != nil {
		return nil, err
	}
	if isTriangle(m.body) && skip == 0 && header.at == 0 && !hasZeroEdge(m.body) {
		names = append(names, strconv.Itoa(len(names)+1)) // the diagonal is left out, and with it one row
		widest++
		m.rowNames = names[:len(names)-1]
		if width == 1 {
			m.rowNames = names[1:]
		}
	} else if header.at > 0 {
		m.rowNames, m.named = header.cells[:header.width()], true
	} else {
		m.rowNames = names
	}
	if len(names) != widest && len(names) != widest+1 || m.named && len(m.rowNames) != len(names) {
		return nil, t.errorAt(m.body[0].at, fmt.Errorf("a matrix without labels on both sides must be square, and this has %d rows and %d columns; "+
			"complete it, or label its rows and columns", len(names), widest))
	}
	if m.named {
		names = m.rowNames
	}
	m.header = row{at: cmp.Or(header.at, m.body[0].at), cells: append(make([]string, skip), names...)}
	m.labels = skip - 1
	return m, nil
}

// looksSquare tells a matrix from an edge list of numbered nodes, which has few columns, and whole
// numbers in the first two.
func (m *matrix) looksSquare(t *table, skip int) bool {
	const widestEdgeList = 12
	width := len(m.body[0].cells) - skip
	if width > widestEdgeList || isTriangle(m.body) {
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

// isTriangle reports whether each row is one cell longer than the last, or each one shorter.
func isTriangle(rows []row) bool { return slope(rows) != 0 }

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

// hasZeroEdge reports whether a triangle includes its diagonal.
func hasZeroEdge(rows []row) bool {
	corner, _ := parseNumeral(rows[0].cell(0))
	return corner.value == 0
}

// nameRows returns each row's label, or its number where skip is 0, and the most figures in a row.
func (r *reader) nameRows(t *table, at, skip int) (names []string, widest int, err error) {
	for next := range t.from(at) {
		name := strconv.Itoa(len(names) + 1)
		if skip > 0 {
			name = next.cells[0]
		} else if !slices.ContainsFunc(next.cells, isNumber) && countProse(next.cells) > 0 {
			continue // a footnote
		}
		if len(names) == r.MaxSites {
			return nil, 0, tooManySites(r.MaxSites)
		}
		names, widest = append(names, name), max(widest, next.width()-skip)
	}
	return names, widest, nil
}
