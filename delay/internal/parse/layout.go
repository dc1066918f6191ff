package parse

import (
	"slices"
	"strconv"

	"github.com/caucus/caucus/internal/analysis/latency"
)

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
		rowKeys := keysOf(upTo(body, mostRowsMatched), labels)
		aligned := header
		if labels == 0 {
			aligned.cells = alignHeader(t, header, body, rowKeys)
		}
		var matches, numbers, words int
		for c, label := range aligned.cells {
			if label, _ = cutUnit(label); c != labels && rowKeys[latency.Key(label)] {
				n, w := census(upTo(body, fewRows), c)
				matches, numbers, words = matches+1, numbers+n, words+w
			}
		}
		if matches > 0 && 2*matches >= min(len(rowKeys), aligned.width()-1) && (numbers > words || words == 0) && !namesSites(body, labels, aligned) {
			return &matrix{header: aligned, labels: labels, body: body}
		}
	}
	return nil
}

// namesSites reports whether the cell beside a row's label is a second site, as in an edge list whose
// first row happens to hold labels from further down.
func namesSites(body []row, labels int, header row) bool {
	return header.width() == 3 && labels <= 1 && isWorded(body, 1-labels)
}

// isNumberedHeader tells a header of nodes' numbers from the first row of a matrix that has no labels.
func isNumberedHeader(header, first row) bool {
	labels := header.cells[1:header.width()]
	if slices.ContainsFunc(labels, func(cell string) bool { return !isCount(cell) }) {
		return false
	}
	switch corner := header.cells[0]; {
	case isProse(corner):
		return true
	case isBlank(corner): // a corner, unless the whole diagonal is blank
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
	aligned := len(header.cells) == len(body[0].cells) && slope(body) == 0 && body[0].cells[0] != header.cells[0]
	if rowKeys[latency.Key(header.cells[0])] && !aligned {
		return append([]string{""}, header.cells...)
	}
	if extra := len(header.cells) - len(body[0].cells); t.collapsed && extra > 0 && rowKeys[latency.Key(header.cell(extra+1))] &&
		!slices.ContainsFunc(header.cells[:extra+1], func(word string) bool { return rowKeys[latency.Key(word)] }) {
		return header.cells[extra:]
	}
	return header.cells
}

// clientTable returns the layout of a table of client places by candidate sites, or nil. Nothing on one
// side confirms the other, so every label must be plausible. A blank or zero diagonal shows a square
// matrix whose sides are spelt differently.
func clientTable(t *table, body []row) *matrix {
	above := len(t.head) - len(body) - 1
	if above > 0 && isUnitsRow(t.head[above]) {
		above--
	}
	if above < 0 || len(body[0].cells) < 3 {
		return nil
	}
	header := t.head[above]
	if len(header.cells) == len(body[0].cells)-1 {
		header.cells = append([]string{""}, header.cells...)
	}
	few, labels := upTo(body, fewRows), 0
	for labels < len(header.cells) && !isWorded(few, labels) {
		labels++
	}
	if labels == len(header.cells) || len(header.cells) != len(body[0].cells) {
		return nil
	}
	if 2*len(keysOf(few, labels)) <= len(few) || header.width() == 3 && shared(body, 0, 1) > 0 { // as in an edge list
		return nil
	}
	sites, plausible := candidateColumns(header, body, labels)
	hasDiagonal := false
	for i, c := range upTo(sites, len(body)) {
		hasDiagonal = hasDiagonal || valueOf(body[i].cell(c)) > 0
	}
	if !plausible || len(sites) < 2 || len(sites) == len(body) && !hasDiagonal {
		return nil
	}
	return &matrix{header: header, labels: labels, body: t.head[above+1:], ofClients: true}
}

// candidateColumns returns the columns of figures, and whether all the rest are labels, totals or final remarks.
func candidateColumns(header row, body []row, labels int) (sites []int, plausible bool) {
	for c, label := range header.cells[:header.width()] {
		label, _ = cutUnit(label)
		switch key, worded := latency.Key(label), isWorded(body, c); {
		case c == labels || isSummary(key, false) || isLongitude(key, header.cells) || c == header.width()-1 && worded:
		case worded || !couldBeSite(label) && !slices.Contains(words(label), londonKey) || senseOf(label)&(saysFrom|saysTo) != 0:
			return nil, false
		default:
			sites = append(sites, c)
		}
	}
	return sites, true
}

// hasLeastDiagonal reports whether each row is nearest to itself, or silent about that.
func hasLeastDiagonal(rows []row, skip int) bool {
	for i, next := range rows {
		if i+skip > len(next.cells) {
			return false
		}
		own := valueOf(next.cell(i + skip))
		if slices.ContainsFunc(next.cells[skip:], func(cell string) bool { other := valueOf(cell); return 0 < other && other < own }) {
			return false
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
	if step != 1 && step != -1 || len(rows) > 2 && len(rows[2].cells) != len(rows[1].cells)+step {
		return 0
	}
	return step
}

func hasZeroDiagonal(rows []row) bool {
	for i, next := range rows {
		if !isZero(next.cell(i)) {
			return false
		}
	}
	return true
}
