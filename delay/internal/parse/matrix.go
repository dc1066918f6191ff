package parse

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
)

// matrix is a table whose rows and columns are both labelled with sites.
type matrix struct {
	// header labels each column. Columns that stand for no site have an empty label, but for the corner.
	header row
	// labels is the column that names each row.
	labels int
	// body is the first rows of figures.
	body []row
	// ofClients is set if the rows look like client places and the columns like candidates. They are only if no site is on both sides.
	ofClients bool

	// columns and position, which gives each site's column, follow the latest header.
	columns  []column
	position map[int]int
	slope    int
	// rows counts the rows of figures, and rowsAbove those of the tables before the latest header.
	rows, rowsAbove int
	rowKeys         map[string]bool
	// unit is that of the latest table, and nextUnit what a title has declared for the one to come.
	unit, nextUnit time.Duration
	// heading is a row since the last figures that could head another table.
	heading           row
	hasRow, hasColumn map[int]bool
	// twins maps a row that has no column to the column where its diagonal seems to be.
	twins map[int]int
}

// column is where one column of a matrix leads. Its site is -1 if its cells are not figures.
type column struct {
	header string
	site   int
	unit   time.Duration
}

// beginMatrix starts on a matrix whose first row has that number.
func (r *reader) beginMatrix(t *table, at int) error {
	if r.wanted != "" {
		return fmt.Errorf("it is a matrix, with one figure for each pair; leave out --column %s", quote(r.wanted))
	}
	r.format = cmp.Or(r.format, "a matrix")
	r.readTitles(t, at)
	return nil
}

func (r *reader) readMatrix(t *table, m *matrix) error {
	if err := r.beginMatrix(t, m.header.at); err != nil {
		return err
	}
	var units row
	r.unit = cmp.Or(unitOfTitle(m.header.cell(m.labels)), r.unit)
	units, m.body = cutUnitsRow(m.body)
	m.slope, m.rowKeys, m.unit = slope(m.body), keysOf(m.body, m.labels), r.unit
	m.hasRow, m.hasColumn, m.twins = map[int]bool{}, map[int]bool{}, map[int]int{}
	if err := r.findColumns(m, units); err != nil {
		return t.errorAt(m.header.at, err)
	}
	for next := range t.from(m.body[0].at) {
		if err := r.readMatrixRow(t, m, next); err != nil {
			return t.errorAt(next.at, err)
		}
	}
	r.dropHeading(t, m)
	if m.ofClients && !m.sharesSite() {
		r.notef("no site has both a row and a column, so this is a table of client places by candidate sites")
		r.clients = slices.AppendSeq(r.clients, maps.Keys(m.hasRow))
		return nil
	}
	return r.checkUnmatched(m)
}

// sharesSite reports whether any site has both a row and a column.
func (m *matrix) sharesSite() bool {
	for site := range m.hasRow {
		if m.hasColumn[site] {
			return true
		}
	}
	return false
}

func (r *reader) findColumns(m *matrix, units row) error {
	m.columns, m.position = make([]column, m.header.width()), map[int]int{}
	for c := range m.columns {
		label, unit := cutUnit(m.header.cells[c])
		m.columns[c] = column{m.header.cells[c], -1, cmp.Or(unit, unitOfTitle(units.cell(c)), m.unit)}
		if c == m.labels {
			continue
		}
		if m.isExtra(latency.Key(label), c) {
			r.skip(func() string { return "column " + columnName(m.header.cells, c) })
			continue
		}
		site, err := r.sites.site(label, 0)
		if err != nil {
			return err
		}
		if other, taken := m.position[site]; taken {
			return oneSite(m.header.cells[other], label)
		}
		m.columns[c].site, m.position[site], m.hasColumn[site] = site, c, true
	}
	return nil
}

// isExtra reports whether a column holds totals or remarks.
func (m *matrix) isExtra(key string, column int) bool {
	if key == "" || isSummary(key, m.rowKeys[key]) || !m.rowKeys[key] && isLongitude(key, m.header.cells) {
		return true
	}
	if m.rowKeys[key] || m.rows > 0 {
		return false
	}
	numbers, words := census(m.body, column)
	return numbers == 0 && words > 0
}

func (r *reader) readMatrixRow(t *table, m *matrix, next row) error {
	label := next.cell(m.labels)
	known := r.sites.knows(label)
	m.nextUnit = cmp.Or(next.unit, m.nextUnit)
	switch worded := !hasNumber(next) && (!known || t.collapsed && countProse(next.cells) > 1); {
	case worded && m.heading.cells != nil && countProse(next.cells) < 2 && len(next.cells) == len(m.heading.cells) && label != "":
		// This is the first row of another table, and has no figure.
	case worded || slices.Equal(next.cells, m.header.cells) || label != "" && !known && m.hasCorner(next):
		m.nextUnit = cmp.Or(next.declaredUnit(), m.nextUnit)
		if next.width() < 2 || countProse(next.cells) < 2 && !m.hasCorner(next) || m.heading.cells != nil && isUnitsRow(next) {
			r.skipRow(t, next)
			return nil
		}
		r.dropHeading(t, m)
		m.heading = next.clone()
		return nil
	case isSummary(latency.Key(label), known):
		r.skipRow(t, next)
		return nil
	}
	if m.heading.cells != nil {
		if err := r.followHeading(t, m, next); err != nil {
			return err
		}
	}
	m.rows, m.nextUnit = m.rows+1, 0
	return r.readFigures(t, m, next, label)
}

// hasCorner reports whether a row starts as the header does.
func (m *matrix) hasCorner(next row) bool {
	return latency.Key(next.cell(m.labels)) == latency.Key(m.header.cell(m.labels))
}

func (r *reader) dropHeading(t *table, m *matrix) {
	if m.heading.cells != nil {
		r.skipRow(t, m.heading)
	}
	m.heading = row{}
}

// followHeading decides, from the figures under a row of words, whether it heads another table or is a
// remark. A wide matrix is often published as several tables, and so are those of separate groups of sites.
func (r *reader) followHeading(t *table, m *matrix, first row) error {
	heading := m.heading
	if m.labels == 0 && m.header.cell(0) == "" && len(heading.cells) == len(first.cells)-1 && heading.cells[0] != "" {
		heading.cells = append([]string{""}, heading.cells...)
	}
	fits := heading.width() >= first.width() && !slices.Contains(heading.cells[min(m.labels+1, heading.width()):heading.width()], "")
	switch {
	case m.hasCorner(heading) && (fits || slices.ContainsFunc(heading.cells, r.sites.knows)):
		m.header, m.heading, m.rowsAbove, m.unit = heading, row{}, m.rows, cmp.Or(m.nextUnit, r.unit)
		return r.findColumns(m, row{})
	case fits && !t.collapsed || len(heading.cells) >= len(m.columns) && countProse(heading.cells) > max(len(m.columns)/2, 1):
		return fmt.Errorf("%s %d above it looks like the header of another table; give it the same first cell if it holds more of the same figures, "+
			"or else keep one table in the file", t.noun, heading.at)
	}
	r.dropHeading(t, m)
	return nil
}

func (r *reader) readFigures(t *table, m *matrix, next row, label string) error {
	from, err := r.sites.site(label, 1)
	if err != nil {
		return err
	}
	shift, err := m.place(t, next, from)
	if err != nil {
		return err
	}
	m.hasRow[from] = true
	if r.samples.reserve(r.sites.count); 2*len(m.position) > r.sites.count {
		r.samples.first[from].Grow(r.sites.count)
	}
	if c := m.labels + m.rows - m.rowsAbove; !m.hasColumn[from] && c < len(m.columns) && isZero(next.cell(c)) {
		m.twins[from] = m.columns[c].site
	}
	if shift > 0 {
		return r.readCells(&r.samples, from, next.from(m.labels+1), m.columns[m.labels+1+shift:])
	}
	return r.readCells(&r.samples, from, next, m.columns)
}

// readCells takes the figures from one site to those of the columns, a cell for each.
func (r *reader) readCells(into *samples, from int, next row, columns []column) error {
	for c, to := range upTo(columns, len(next.cells)) {
		// Tables give a bound, such as "<1 ms", for the delay within a site.
		if to.site < 0 || to.site == from && strings.HasPrefix(next.cells[c], "<") {
			continue
		}
		figure, err := r.figureAt(&next, c, to.unit)
		if err != nil {
			return fmt.Errorf("column %s: %w", quote(to.header), err)
		}
		into.add(from, to.site, figure)
	}
	return nil
}

// place returns how far to the right a row's figures belong. A short row must stop or start at the
// diagonal, as in a triangle; otherwise nothing says which of its cells are missing.
func (m *matrix) place(t *table, next row, site int) (shift int, err error) {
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
	return 0, wrongWidth(len(next.cells), len(m.columns))
}

func wrongWidth(cells, want int) error {
	way := "write N/A for each figure that is missing"
	if cells >= want {
		way = "put quotes around a name or a figure that holds the separator"
	}
	return fmt.Errorf("it has %d cells where %d were expected; %s", cells, want, way)
}

// checkUnmatched names the sites on one side only, and refuses two that are plainly one.
func (r *reader) checkUnmatched(m *matrix) error {
	var rowOnly, columnOnly []string
	names, _ := r.sites.names()
	for site, name := range names {
		twin, twinned := m.twins[site]
		switch {
		case twinned && twin >= 0 && !m.hasColumn[site] && !m.hasRow[twin]:
			return fmt.Errorf("the row %s and the column %s meet on the diagonal, at 0; spell them alike, or write N/A there if they are two sites",
				quote(name), quote(names[twin]))
		case m.hasColumn[site] == m.hasRow[site]: // or it is another file's
		case !m.hasColumn[site]:
			rowOnly = append(rowOnly, quote(name))
		case !m.hasRow[site]:
			columnOnly = append(columnOnly, quote(name))
		}
	}
	r.noteList("sites with a row and no column", rowOnly)
	r.noteList("sites with a column and no row", columnOnly)
	if len(rowOnly) > 1 && 2*len(rowOnly) >= len(m.hasRow) {
		r.notef("some sites have both, so this is one network; if the rows are client places, give no row the name of a column")
	}
	return nil
}
