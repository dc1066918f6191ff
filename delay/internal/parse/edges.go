package parse

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
)

// edgeList is the layout of a table with one measurement a row.
type edgeList struct {
	header           row
	from, to, figure int
	unit             time.Duration
	// unitColumn gives each row's own unit. It may be -1.
	unitColumn int
	width      int
}

// readEdges reads an edge list whose first rows are body. The header may be empty.
func (r *reader) readEdges(t *table, header row, body []row) error {
	units, body := cutUnitsRow(body)
	if len(body) == 0 {
		return errors.New("it has a header and no rows; add rows of two sites and their delay")
	}
	r.readTitles(t, cmp.Or(header.at, body[0].at))
	list, err := r.findEdgeColumns(t, header, body)
	if err != nil {
		return t.errorAt(cmp.Or(header.at, body[0].at), err)
	}
	list.unit = cmp.Or(unitOfTitle(units.cell(list.figure)), unitOfColumn(header.cell(list.figure)), r.unit)
	r.format = cmp.Or(r.format, "an edge list")
	r.column = cmp.Or(header.cell(list.figure), r.column, r.wanted)
	for next := range t.from(body[0].at) {
		err := r.readEdge(t, list, next)
		if err != nil && list.isAside(next) {
			r.skipRow(t, next)
		} else if err != nil {
			return t.errorAt(next.at, err)
		}
	}
	return nil
}

func (r *reader) readEdge(t *table, list *edgeList, next row) error {
	if width := next.width(); width > list.width || t.collapsed && width < list.width {
		return fmt.Errorf("it has %d cells where %d were expected; put quotes around a name or a figure that holds the separator", width, list.width)
	}
	unit := list.unit
	if name := next.cell(list.unitColumn); name != "" {
		if unit = unitOfColumn(name); unit == 0 {
			return fmt.Errorf("%s is no unit of time; use ns, us, ms or s", quote(name))
		}
	}
	figure, err := r.figureAt(&next, list.figure, unit)
	if err != nil {
		return err
	}
	return r.addPair(next.cell(list.from), next.cell(list.to), figure)
}

func (r *reader) addPair(fromLabel, toLabel string, figure time.Duration) error {
	if fromLabel == "" || toLabel == "" {
		return checkLabel("")
	}
	from, err := r.sites.site(fromLabel, 1)
	if err != nil {
		return err
	}
	to, err := r.sites.site(toLabel, 1)
	if err != nil {
		return err
	}
	r.samples.add(from, to, figure)
	return nil
}

// isAside reports whether a row that is no measurement was never meant as one: a footnote, a total, or
// the header of a second file that was appended.
func (l *edgeList) isAside(next row) bool {
	from, to := next.cell(l.from), next.cell(l.to)
	if !hasNumber(next) && (len(next.cells) != l.width || from == "" || to == "") {
		return true
	}
	return slices.Equal(next.cells, l.header.cells) || (from == "" || to == "") && isSummary(latency.Key(from+to), false)
}

func (r *reader) findEdgeColumns(t *table, header row, body []row) (*edgeList, error) {
	list := &edgeList{header: header, width: cmp.Or(len(header.cells), len(body[0].cells))}
	headers := make([]string, list.width)
	copy(headers, header.cells)
	list.unitColumn = slices.IndexFunc(headers, func(name string) bool { return latency.Key(name) == "unit" || latency.Key(name) == "units" })
	var err error
	if list.from, list.to, err = findEnds(headers, body, list.unitColumn); err != nil {
		return nil, err
	}
	if t.collapsed && header.cells == nil && len(unnamedEnds(headers, body, -1)) > 2 {
		return nil, errors.New("it has more than two words, so its sites cannot be told; put quotes around names with spaces, or add a header with \"from\" and \"to\"")
	}
	if from, to := namedEnds(headers); list.width > 3 && (len(from) != 1 || len(to) != 1) {
		r.notef("sites are named by the columns %s and %s", columnName(headers, list.from), columnName(headers, list.to))
	}
	list.figure, err = r.choose(headers, func(c int) bool {
		isIndex := c == 0 && headers[c] == "" && header.width() > 0 // as pandas adds
		numbers, words := census(body, c)
		return c != list.from && c != list.to && !isIndex && (numbers > words || numbers > 0 && typicality(headers[c]) > 0 || list.width == 3)
	})
	return list, err
}

// findEnds picks the two columns that name sites: by their headers, or else among those that hold
// words or whole numbers. Of several pairs it takes the one that has most names in common.
func findEnds(headers []string, body []row, unitColumn int) (from, to int, err error) {
	froms, tos := namedEnds(headers)
	if len(froms) == 0 || len(tos) == 0 {
		froms = unnamedEnds(headers, body, unitColumn)
		tos = froms
	}
	const mostTried = 8
	best := -1
	for _, a := range upTo(froms, mostTried) {
		for _, b := range upTo(tos, mostTried) {
			score := 4*shared(body, a, b) + plainness(headers[a]) + plainness(headers[b])
			if a != b && score > best {
				from, to, best = a, b, score
			}
		}
	}
	if best < 0 {
		return 0, 0, errors.New("it is no matrix, whose rows and columns name the same sites, and no edge list, with two columns of sites; " +
			"make the labels match, or head those columns \"from\" and \"to\"")
	}
	return from, to, nil
}

func unnamedEnds(headers []string, body []row, unitColumn int) []int {
	var worded, counted []int
	for c, header := range headers {
		numbers, words := census(body, c)
		switch {
		case c == unitColumn || senseOf(header)&^(saysName|saysUnknown|saysFrom|saysTo|saysUnit) != 0:
		case words > numbers && isPunctuation(body[0].cell(c)): // the arrow in "a -> b"
		case words > numbers || words+numbers == 0 && body[0].cell(c) != "":
			worded = append(worded, c)
		case c < 2 && isCount(body[0].cell(c)) && isCount(body[len(body)/2].cell(c)):
			counted = append(counted, c)
		}
	}
	if len(worded) >= 2 {
		return worded
	}
	if len(counted) == 2 {
		return counted
	}
	if len(counted)+len(worded) == 2 && shared(body, 0, 1) > 0 { // some names are numbers
		return []int{0, 1}
	}
	return nil
}

func isPunctuation(cell string) bool {
	return cell != "" && strings.Trim(cell, "<-=>→↔±:,;|/+") == ""
}

func plainness(header string) int {
	if senseOf(header)&saysUnknown != 0 {
		return 0
	}
	return 1
}

// shared counts the values that stand in both columns.
func shared(rows []row, a, b int) (count int) {
	inA := map[string]bool{}
	for _, next := range rows {
		inA[next.cell(a)] = true
	}
	for _, next := range rows {
		if value := next.cell(b); inA[value] {
			inA[value] = false
			count++
		}
	}
	return count
}
