package parse

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
)

// matrixReading is a matrix's layout, resolved to sites.
type matrixReading struct {
	*matrix
	// columns and position, which gives each site's column, follow the latest header.
	columns  []column
	position map[int]int
	slope    int
	rows     int
	rowKeys  map[string]bool
	// strange is the number of a row that could be a header, but not this table's.
	strange           int
	hasRow, hasColumn map[int]bool
	// twins maps a row that has no column to the column where its diagonal seems to be.
	twins map[int]int
}

// column is where one column of a matrix leads. Its site is -1 if its cells are not figures.
type column struct {
	site int
	unit time.Duration
}

func (r *reader) readMatrix(t *table, layout *matrix) error {
	if r.Column != "" {
		return fmt.Errorf("it is a matrix, with one figure for each pair; leave out --column %s", quote(r.Column))
	}
	r.result.Format = cmp.Or(r.result.Format, "a matrix")
	r.readTitles(t, layout.header.at)
	var units row
	if layout.labels >= 0 {
		r.unit = cmp.Or(unitOfTitle(layout.header.cell(layout.labels)), r.unit)
		units, layout.body = cutUnitsRow(layout.body)
	}
	m := &matrixReading{
		matrix: layout, slope: slope(layout.body), rowKeys: keysOf(layout.body, layout.labels),
		hasRow: map[int]bool{}, hasColumn: map[int]bool{}, twins: map[int]int{},
	}
	if err := r.findColumns(m, units); err != nil {
		return t.errorAt(m.header.at, err)
	}
	r.tally.resize(len(m.position))
	for next := range t.from(m.body[0].at) {
		if err := r.readMatrixRow(t, m, next); err != nil {
			return t.errorAt(next.at, err)
		}
	}
	if m.labels < 0 && m.rows != len(m.rowNames) {
		return notSquare(m.rows, len(m.rowNames))
	}
	return r.checkUnmatched(m)
}

func (r *reader) findColumns(m *matrixReading, units row) error {
	m.columns, m.position = make([]column, m.header.width()), map[int]int{}
	for c := range m.columns {
		label, unit := cutUnit(m.header.cells[c])
		m.columns[c] = column{-1, cmp.Or(unit, unitOfTitle(units.cell(c)), r.unit)}
		if c == m.labels {
			continue
		}
		if m.named && m.labels >= 0 && m.isExtra(latency.Key(label), c) {
			r.skip(func() string { return "column " + columnName(m.header.cells, c) })
			continue
		}
		site, err := r.sites.site(label, 0)
		if err != nil {
			return err
		}
		if other, taken := m.position[site]; taken {
			return fmt.Errorf("the columns %s and %s would be one site; rename one", quote(m.header.cells[other]), quote(label))
		}
		m.columns[c].site, m.position[site], m.hasColumn[site] = site, c, true
	}
	return nil
}

// isExtra reports whether a column holds totals or remarks.
func (m *matrixReading) isExtra(key string, column int) bool {
	if key == "" || isSummary(key, m.rowKeys[key]) {
		return true
	}
	if m.rowKeys[key] || m.rows > 0 {
		return false
	}
	numbers, words := census(m.body, column)
	return numbers == 0 && words > 0
}

func (r *reader) readMatrixRow(t *table, m *matrixReading, next row) error {
	if m.labels < 0 {
		if isFootnote(next) {
			r.skipRow(t, next)
			return nil
		}
		if m.rows++; m.rows > len(m.rowNames) {
			return nil // counted, for the message
		}
		return r.readFigures(t, m, next, m.rowNames[m.rows-1])
	}
	label := next.cell(m.labels)
	key := latency.Key(label)
	known := r.sites.knows(label)
	worded := !known && !hasNumber(next)
	switch {
	case worded && !t.collapsed && key == latency.Key(m.header.cell(m.labels)) && slices.ContainsFunc(next.cells, r.sites.knows), slices.Equal(next.cells, m.header.cells):
		// A wide matrix is often published as several tables, each with some of the columns.
		m.header, m.strange = row{at: next.at, cells: slices.Clone(next.cells)}, 0
		return r.findColumns(m, row{})
	case worded || isSummary(key, known):
		if len(next.cells) >= len(m.columns) && countProse(next.cells) > max(len(m.columns)/2, 1) {
			m.strange = next.at
		}
		r.skipRow(t, next)
		return nil
	case m.strange > 0:
		return fmt.Errorf("%s %d above it looks like the header of another table; keep one table in the file", t.noun, m.strange)
	}
	m.rows++
	return r.readFigures(t, m, next, label)
}

func (r *reader) readFigures(t *table, m *matrixReading, next row, label string) error {
	from, err := r.sites.site(label, 1)
	if err != nil {
		return err
	}
	shift, err := m.place(t, next, from)
	if err != nil {
		return err
	}
	if !m.hasRow[from] {
		m.hasRow[from] = true
		r.tally.startRow(from)
	}
	if c := m.labels + m.rows; !m.hasColumn[from] && c < len(m.columns) {
		if own, ok := parseNumeral(next.cell(c)); ok && own.value == 0 {
			m.twins[from] = m.columns[c].site
		}
	}
	first := 0
	if shift > 0 {
		first = m.labels + 1
	}
	for c, end := first, min(len(next.cells), len(m.columns)-shift); c < end; c++ {
		to := m.columns[c+shift]
		if to.site < 0 || to.site == from && strings.HasPrefix(next.cells[c], "<") { // "<1 ms" within a site
			continue
		}
		figure, err := r.figure(next.cells[c], to.unit)
		if err != nil {
			return fmt.Errorf("column %s: %w", quote(m.header.cells[c+shift]), err)
		}
		r.record(from, to.site, figure)
	}
	return nil
}

// place returns how far to the right a row's figures belong. A short row must stop or start at the
// diagonal, as in a triangle; otherwise nothing says which of its cells are missing.
func (m *matrixReading) place(t *table, next row, site int) (shift int, err error) {
	missing := len(m.columns) - len(next.cells)
	if missing <= 0 && next.width() <= max(len(m.columns), m.labels+1) {
		return 0, nil
	}
	if diagonal, ok := m.position[site]; ok && missing > 0 {
		before := diagonal - m.labels - 1
		switch {
		case m.slope < 0 && (missing == before || missing == before+1):
			return missing, nil
		case m.slope > 0 && len(next.cells) == diagonal+1, (m.slope > 0 || !t.collapsed && missing == 1) && len(next.cells) == diagonal:
			return 0, nil
		}
	}
	way := "write N/A for each figure that is missing"
	if missing <= 0 {
		way = "put quotes around a name or a figure that holds the separator"
	}
	return 0, fmt.Errorf("it has %d cells where %d were expected; %s", len(next.cells), len(m.columns), way)
}

// checkUnmatched names the sites on one side only, and refuses two that are plainly one.
func (r *reader) checkUnmatched(m *matrixReading) error {
	if !m.named {
		return nil
	}
	var rowOnly, columnOnly []string
	names, _ := r.sites.names()
	for site, name := range names {
		twin, twinned := m.twins[site]
		switch {
		case twinned && twin >= 0 && !m.hasColumn[site] && !m.hasRow[twin]:
			return fmt.Errorf("the row %s and the column %s meet on the diagonal, at 0; spell them alike, or write N/A there if they are two sites",
				quote(name), quote(names[twin]))
		case !m.hasColumn[site]:
			rowOnly = append(rowOnly, quote(name))
		case !m.hasRow[site]:
			columnOnly = append(columnOnly, quote(name))
		}
	}
	r.noteList("sites with a row and no column", rowOnly)
	r.noteList("sites with a column and no row", columnOnly)
	return nil
}
