package parse

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// content is what a cell holds.
type content uint8

const (
	blank  content = iota // nothing, or a way to say "not measured"
	number                // perhaps with a unit
	prose
)

func classify(cell string) content {
	if _, ok := parseNumeral(cell); ok {
		return number
	}
	if isBlank(cell) {
		return blank
	}
	return prose
}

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
}

// longestNumeral is far more than any program prints, and spares long text from being parsed.
const longestNumeral = 64

func parseNumeral(cell string) (numeral, bool) {
	if n, ok := parsePlain(cell); ok || cell == "" || len(cell) > longestNumeral {
		return n, ok
	}
	cell = norm.NFKC.String(cell)
	digits := strings.TrimRightFunc(cell, unicode.IsLetter)
	unit := unitNamed(strings.ToLower(cell[len(digits):]))
	if unit == 0 && digits != cell {
		return numeral{}, false
	}
	digits = strings.TrimSpace(digits)
	if at := strings.LastIndexAny(digits, ".,"); at > len(",000") {
		if group := digits[at-len(",000"):][:1]; group[0] != digits[at] && strings.ContainsAny(group, ".,' ") {
			digits = strings.ReplaceAll(digits[:at], group, "") + digits[at:] // 1,234.5 or 1.234,5
		}
	}
	n, ok := parsePlain(digits)
	n.unit = unit
	return n, ok
}

// parsePlain reads a sign, digits with one decimal mark, and an exponent. It is several times as fast as
// strconv.ParseFloat, as it need only be right to the nanosecond.
func parsePlain(cell string) (n numeral, ok bool) {
	at := 0
	if cell != "" && (cell[0] == '-' || cell[0] == '+') {
		at++
	}
	start, mark, exponent := at, -1, 0
	var digits int64
scan:
	for ; at < len(cell); at++ {
		switch c := cell[at]; {
		case isDigit(c) && digits < 1e17:
			digits = digits*10 + int64(c-'0')
		case isDigit(c):
			exponent++
		case (c == '.' || c == ',') && mark < 0:
			mark = at
		default:
			break scan
		}
	}
	if at == start || at == start+1 && mark >= 0 {
		return n, false
	}
	if mark >= 0 {
		exponent -= at - mark - 1
		n.mark = cell[mark]
		n.grouped = at-mark == len(",000") && mark > start && mark-start <= 3 && cell[start] != '0'
	}
	if at < len(cell) {
		power, ok := parseExponent(cell[at:])
		if !ok {
			return n, false
		}
		exponent += power
	}
	if n.value = float64(digits) / math.Pow10(min(max(-exponent, -200), 200)); cell[0] == '-' {
		n.value = -n.value
	}
	return n, true
}

func parseExponent(text string) (power int, ok bool) {
	if len(text) < 2 || len(text) > len("e+308") || text[0] != 'e' && text[0] != 'E' {
		return 0, false
	}
	power, err := strconv.Atoi(text[1:])
	return power, err == nil
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// figure reads a cell of a column in that unit. It returns 0 for "not measured".
func (r *reader) figure(cell string, unit time.Duration) (time.Duration, error) {
	n, ok := parseNumeral(cell)
	if !ok {
		if isBlank(cell) {
			return 0, nil
		}
		return 0, fmt.Errorf("%s is not a figure; write a number, or N/A if it was not measured", quote(cell))
	}
	if r.marks.see(n, cell); n.value <= 0 {
		return 0, nil
	}
	if n.unit != 0 {
		unit = n.unit
	}
	nanoseconds := n.value * float64(unit)
	if nanoseconds > float64(r.MaxFigure) {
		return 0, fmt.Errorf("%s is over the limit of %v; write its unit, or N/A if it was not measured", quote(cell), r.MaxFigure)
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

func (m *decimalMarks) see(n numeral, cell string) {
	switch {
	case n.mark == 0:
		m.whole = m.whole || n.value > 0
	case n.mark == '.' && n.grouped && m.commaExpected:
		m.doubtfulPoint = cell
	case n.mark == '.':
		m.point = cell
	case n.mark == ',' && n.grouped && !m.commaExpected:
		m.doubtfulComma = cell
	case n.mark == ',':
		m.comma = cell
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
func unitOfColumn(header string) time.Duration {
	var unit time.Duration
	for _, word := range words(header) {
		if named := unitNamed(word); named != 0 {
			unit = named
		}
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
