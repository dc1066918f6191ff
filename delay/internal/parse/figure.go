package parse

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/caucus/caucus/internal/analysis/latency"
)

// A cell holds a number, perhaps with a unit; or is blank, which includes the ways to say "not measured"; or is prose.

func isNumber(cell string) bool { return parseNumeral(cell).valid }

func isProse(cell string) bool { return !isNumber(cell) && !isBlank(cell) }

func isBlank(cell string) bool {
	switch strings.ToLower(cell[:min(len(cell), longestNumeral)]) {
	case "", "-", "--", "---", "–", "—", ".", "?", "*", "x", "n/a", "na", "n.a.", "#n/a", "<na>", "nan", "-nan", "null", "nil", "none",
		`\n`, "inf", "+inf", "-inf", "infinity", "∞", "timeout", "unreachable":
		return true
	}
	return false
}

// numeral is a figure as it was written.
type numeral struct {
	value float64
	unit  time.Duration // or 0
	mark  byte          // the decimal mark, or 0
	// grouped is set if the mark could as well group thousands, as in 1,234.
	grouped bool
	valid   bool
}

// longestNumeral is far more than any program prints, and spares long text from being parsed.
const longestNumeral = 64

func parseNumeral(cell string) (n numeral) {
	if n.parsePlain(cell); n.valid || cell == "" || len(cell) > longestNumeral {
		return n
	}
	cell = norm.NFKC.String(cell)
	digits := strings.TrimRightFunc(cell, unicode.IsLetter)
	unit := unitNamed(strings.ToLower(cell[len(digits):]))
	if unit == 0 && digits != cell {
		return numeral{}
	}
	digits = strings.TrimSpace(digits)
	if at := strings.LastIndexAny(digits, ".,"); at > len(",000") {
		if group := digits[at-len(",000"):][:1]; group[0] != digits[at] && strings.ContainsAny(group, ".,' ") {
			digits = strings.ReplaceAll(digits[:at], group, "") + digits[at:] // 1,234.5 or 1.234,5
		}
	}
	n.parsePlain(digits)
	n.unit = unit
	return n
}

// valueOf returns a cell's number without its unit, or 0 if it has none.
func valueOf(cell string) float64 { return parseNumeral(cell).value }

func isZero(cell string) bool { return isNumber(cell) && valueOf(cell) == 0 }

// parsePlain reads a number with a decimal point or comma. Words such as "Inf" and "0x1p4", which strconv
// would take, are names here.
func (n *numeral) parsePlain(cell string) {
	if *n = (numeral{}); cell == "" || cell[0] > '9' || len(cell) > longestNumeral {
		return
	}
	for at := range len(cell) {
		switch c := cell[at]; {
		case isDigit(c):
		case (c == '.' || c == ',') && n.mark == 0:
			n.mark, n.grouped = c, len(cell)-at == len(",000") && 0 < at && at <= 3 && cell[0] != '0'
		case c != 'e' && c != 'E' && c != '+' && c != '-':
			return
		default:
			n.grouped = false
		}
	}
	if n.mark == ',' {
		cell = strings.Replace(cell, ",", ".", 1)
	}
	if value, err := strconv.ParseFloat(cell, 64); err == nil {
		n.value, n.valid = value, true
	}
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// figure reads a cell of a column in that unit. It returns 0 for "not measured".
func (r *reader) figure(cell string, unit time.Duration) (time.Duration, error) {
	n := parseNumeral(cell)
	if !n.valid && isBlank(cell) {
		return 0, nil
	} else if !n.valid {
		return 0, fmt.Errorf("%s is not a figure; write a number, or N/A if it was not measured", quote(cell))
	}
	return r.measure(&n, cell, unit)
}

// figureAt is figure for a row's cell, which may have been converted already.
func (r *reader) figureAt(next *row, column int, unit time.Duration) (time.Duration, error) {
	if column < len(next.numerals) && next.numerals[column].valid {
		return r.measure(&next.numerals[column], next.cells[column], unit)
	}
	return r.figure(next.cell(column), unit)
}

func (r *reader) measure(n *numeral, cell string, unit time.Duration) (time.Duration, error) {
	if r.marks.see(n, cell); n.value <= 0 {
		return 0, nil
	}
	if n.unit != 0 {
		unit = n.unit
	}
	nanoseconds := n.value * float64(unit)
	if nanoseconds > float64(latency.MaxFigure) {
		return 0, fmt.Errorf("%s is over the limit of %v; write its unit, or N/A if it was not measured", quote(cell), latency.MaxFigure)
	}
	return max(time.Duration(nanoseconds+0.5), 1), nil
}

// decimalMarks keeps one example of each way in which a file writes fractions, to catch a file in
// which 1,234 could be a thousand times what it seems.
type decimalMarks struct {
	point, comma, doubtfulPoint, doubtfulComma string
	whole                                      bool
	// commaExpected is set by semicolons between cells, which spreadsheets write for that very reason.
	commaExpected bool
}

func (m *decimalMarks) see(n *numeral, cell string) {
	example := &m.point
	switch {
	case n.mark == 0:
		m.whole = m.whole || n.value > 0
		return
	case n.mark == '.' && n.grouped && m.commaExpected:
		example = &m.doubtfulPoint
	case n.mark == ',' && n.grouped && !m.commaExpected:
		example = &m.doubtfulComma
	case n.mark == ',':
		example = &m.comma
	}
	if *example == "" {
		*example = cell
	}
}

func (m *decimalMarks) check() error {
	switch point := cmp.Or(m.point, m.doubtfulPoint); {
	case m.comma != "" && point != "":
		return fmt.Errorf("%s has a decimal comma and %s a point; use one mark throughout, and none for thousands", quote(m.comma), quote(point))
	case m.point == "" && m.doubtfulPoint != "" && m.whole:
		return fmt.Errorf("the point in %s could mark decimals or thousands; between semicolons use a comma for decimals, and no mark for thousands", quote(m.doubtfulPoint))
	case m.comma == "" && m.doubtfulComma != "":
		return fmt.Errorf("the comma in %s could mark decimals or thousands; use a point for decimals, and no mark for thousands", quote(m.doubtfulComma))
	}
	return nil
}

func unitNamed(word string) time.Duration {
	switch word {
	case "ns", "nsec", "nanos", "nanosecond", "nanoseconds":
		return time.Nanosecond
	case "us", "µs", "μs", "usec", "usecs", "µsec", "μsec", "micros", "microsecond", "microseconds":
		return time.Microsecond
	case "ms", "msec", "msecs", "millis", "millisecond", "milliseconds":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	}
	return 0
}

// unitOfColumn finds the unit in a header such as "rtt_us", or returns 0.
func unitOfColumn(header string) (unit time.Duration) {
	for _, word := range words(header) {
		unit = cmp.Or(unitNamed(word), unit)
	}
	return unit
}

// unitOfTitle finds the unit that free text declares, or returns 0. It is stricter than unitOfColumn:
// "pings in US regions, every 60 seconds" declares none.
func unitOfTitle(title string) time.Duration {
	previous := ""
	for word := range strings.FieldsSeq(title) {
		bare := strings.Trim(word, "()[].,;:\"")
		if i := strings.LastIndexAny(bare, "_="); i >= 0 {
			previous, bare = "unit", bare[i+1:]
		}
		announced := previous == "in" || previous == "unit" || previous == "units" || word[0] == '(' || word[0] == '['
		if unit := unitNamed(strings.ToLower(bare)); unit != 0 && bare != "US" && (announced || bare == title || bare[0] >= 0x80) {
			return unit
		}
		previous = strings.ToLower(bare)
	}
	return 0
}

// cutUnit splits a label such as "Tokyo (ms)".
func cutUnit(label string) (string, time.Duration) {
	if open := strings.LastIndexAny(label, "(["); open > 0 {
		if unit := unitNamed(strings.TrimRight(label[open+1:], ")]")); unit != 0 {
			return strings.TrimSpace(label[:open]), unit
		}
	}
	return label, 0
}
