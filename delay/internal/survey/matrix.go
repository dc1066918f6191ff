package survey

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// matrixReading is a matrix's layout, resolved to sites.
type matrixReading struct {
	*matrix
	columns []column
	// position is each site's column. Sites beyond it have a row alone.
	position []int
	// upper is set for a triangle whose short rows lack their first cells, not their last.
	upper  bool
	hasRow map[int]bool
}

// column is where one column of a matrix leads. Its site is -1 if its cells are not figures.
type column struct {
	site int
	unit time.Duration
}

func (r *reader) readMatrix(t *table, layout *matrix) error {
	if r.Column != "" && r.survey.Column == "" {
		return fmt.Errorf("it is a matrix, with one figure for each pair; leave out --column %s", quote(r.Column))
	}
	r.survey.Format = cmp.Or(r.survey.Format, "a matrix")
	r.readTitles(t, layout.header.at)
	r.unit = cmp.Or(unitOfTitle(layout.header.cell(layout.labels)), r.unit)
	var units row
	if layout.labels >= 0 {
		units, layout.body = cutUnitsRow(layout.body)
	}
	m := &matrixReading{matrix: layout, upper: slope(layout.body) < 0, hasRow: map[int]bool{}}
	if err := r.findColumns(m, units); err != nil {
		return t.errorAt(m.header.at, err)
	}
	r.tally.resize(len(m.position))
	for next := range t.from(m.body[0].at) {
		if m.isAside(r, next) {
			r.skipRow(t, next)
		} else if err := r.readMatrixRow(m, next); err != nil {
			return t.errorAt(next.at, err)
		}
	}
	if m.named {
		r.noteUnmatched(m)
	}
	return nil
}

func (r *reader) findColumns(m *matrixReading, units row) error {
	rowKeys := keysOf(m.body, m.labels)
	m.columns = make([]column, m.header.width())
	for c := range m.columns {
		label, unit := cutUnit(m.header.cells[c])
		m.columns[c] = column{-1, cmp.Or(unit, unitOfTitle(units.cell(c)), r.unit)}
		if c == m.labels {
			continue
		}
		if key := Key(label); m.named && (label == "" || isSummary(key, rowKeys[key] || m.labels < 0) || !rowKeys[key] && isRemarks(m.body, c)) {
			r.skipped = append(r.skipped, "column "+columnName(m.header.cells, c))
			continue
		}
		site, err := r.sites.site(label, 0)
		if err != nil {
			return err
		}
		if m.columns[c].site = site; site == len(m.position) {
			m.position = append(m.position, c)
		} else if label != m.header.cells[m.position[site]] || m.labels < 0 {
			return fmt.Errorf("the columns %s and %s would be one site; rename one", quote(m.header.cells[m.position[site]]), quote(label))
		}
	}
	return nil
}

func isRemarks(body []row, column int) bool {
	numbers, words := census(body, column)
	return numbers == 0 && words > 0
}

// isAside reports whether a row is a footnote, a total or the header again.
func (m *matrixReading) isAside(r *reader, next row) bool {
	if m.labels < 0 {
		return !slices.ContainsFunc(next.cells, isNumber) && countProse(next.cells) > 0
	}
	key := Key(next.cell(m.labels))
	_, known := r.sites.byKey[key]
	return isSummary(key, known) || !known && (!slices.ContainsFunc(next.cells, isNumber) || slices.Equal(next.cells, m.header.cells))
}

func (r *reader) readMatrixRow(m *matrixReading, next row) error {
	label := next.cell(m.labels)
	if m.labels < 0 {
		label = m.rowNames[min(len(m.hasRow), len(m.rowNames)-1)]
	}
	from, err := r.sites.site(label, 1)
	if err != nil {
		return err
	}
	m.hasRow[from] = true
	shift, err := m.place(next, from)
	if err != nil {
		return err
	}
	first := 0
	if shift > 0 {
		first = m.labels + 1
	}
	for c, end := first, min(len(next.cells), len(m.columns)-shift); c < end; c++ {
		to := m.columns[c+shift]
		if to.site < 0 {
			continue
		}
		figure, err := r.figure(next.cells[c], to.unit)
		if err != nil {
			return fmt.Errorf("column %s: %w", columnName(m.header.cells, c+shift), err)
		}
		r.record(from, to.site, figure)
	}
	return nil
}

// place returns how far to the right a row's figures belong. A short row must stop or start at the
// diagonal, as in a triangle; otherwise nothing says which of its cells are missing.
func (m *matrixReading) place(next row, site int) (shift int, err error) {
	missing := len(m.columns) - len(next.cells)
	if missing <= 0 && next.width() <= max(len(m.columns), m.labels+1) {
		return 0, nil
	}
	if missing > 0 && site < len(m.position) {
		diagonal := m.position[site]
		before := diagonal - m.labels - 1
		switch {
		case m.upper && (missing == before || missing == before+1):
			return missing, nil
		case !m.upper && (len(next.cells) == diagonal || len(next.cells) == diagonal+1):
			return 0, nil
		}
	}
	way := "write N/A for each figure that is missing"
	if missing <= 0 {
		way = "put quotes around a name or a figure that holds the separator"
	}
	return 0, fmt.Errorf("it has %d cells where %d were expected; %s", len(next.cells), len(m.columns), way)
}

// noteUnmatched names the sites on one side only, which may be one site under two names.
func (r *reader) noteUnmatched(m *matrixReading) {
	var rowOnly, columnOnly []string
	names, _ := r.sites.names()
	for site, name := range names {
		if site >= len(m.position) {
			rowOnly = append(rowOnly, quote(name))
		} else if !m.hasRow[site] {
			columnOnly = append(columnOnly, quote(name))
		}
	}
	r.noteList("sites with a row and no column", rowOnly)
	r.noteList("sites with a column and no row", columnOnly)
}
