package survey

import (
	"errors"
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
	switch strings.ToLower(cell) {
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

func parseNumeral(cell string) (n numeral, ok bool) {
	cell = norm.NFKC.String(cell)
	digits := strings.TrimRightFunc(cell, unicode.IsLetter)
	if suffix := cell[len(digits):]; suffix != "" {
		if n.unit = unitNamed(strings.ToLower(suffix)); n.unit == 0 {
			return n, false
		}
		digits = strings.TrimSpace(digits)
	}
	if digits == "" || strings.Trim(digits, "0123456789.,+-eE") != "" || !isDigit(digits[len(digits)-1]) && !strings.HasSuffix(digits, ".") {
		return n, false
	}
	if at := strings.LastIndexAny(digits, ".,"); at >= 0 {
		whole, fraction := digits[:at], digits[at+1:]
		n.mark = digits[at]
		n.grouped = len(fraction) == 3 && len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0'
		if i := len(whole) - len(",000"); i > 0 && whole[i] != n.mark && !isDigit(whole[i]) {
			whole = strings.ReplaceAll(whole, whole[i:i+1], "") // 1,234.5 or 1.234,5
		}
		digits = whole + "." + fraction
	}
	var err error
	n.value, err = strconv.ParseFloat(digits, 64)
	return n, err == nil || errors.Is(err, strconv.ErrRange)
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// figure reads a cell of a column in that unit. It returns 0 for "not measured".
func (r *reader) figure(cell string, unit time.Duration) (time.Duration, error) {
	value, pointed, ok := parsePlain(cell)
	switch {
	case pointed:
		if r.marks.point == "" {
			r.marks.point = cell
		}
	case !ok:
		n, ok := parseNumeral(cell)
		if !ok {
			if isBlank(cell) {
				return 0, nil
			}
			return 0, fmt.Errorf("%s is not a figure; write a number, or N/A if it was not measured", quote(cell))
		}
		r.marks.see(n, cell)
		if value = n.value; n.unit != 0 {
			unit = n.unit
		}
	}
	nanoseconds := value * float64(unit)
	switch {
	case nanoseconds <= 0:
		return 0, nil
	case nanoseconds > float64(r.MaxFigure):
		return 0, fmt.Errorf("%s is over the limit of %v; write its unit, or N/A if it was not measured", quote(cell), r.MaxFigure)
	}
	return max(time.Duration(math.RoundToEven(nanoseconds)), 1), nil
}

// parsePlain is the fast path, for up to 18 digits with at most one point among them.
func parsePlain(cell string) (value float64, pointed, ok bool) {
	if len(cell) == 0 || len(cell) > 19 {
		return 0, false, false
	}
	var digits uint64
	point := -1
	for i := range len(cell) {
		switch c := cell[i]; {
		case isDigit(c):
			digits = digits*10 + uint64(c-'0')
		case c == '.' && point < 0 && i > 0:
			point = i
		default:
			return 0, false, false
		}
	}
	if point < 0 {
		return float64(digits), false, true
	}
	return float64(digits) / math.Pow10(len(cell)-1-point), true, true
}

// decimalMarks keeps one example of each way in which a file writes fractions, to catch a file in
// which 1,234 could be a thousand times what it seems.
type decimalMarks struct {
	point, comma, doubtfulComma string
	// commaExpected is set by semicolons between cells, which spreadsheets write for that very reason.
	commaExpected bool
}

func (m *decimalMarks) see(n numeral, cell string) {
	switch {
	case n.mark == '.':
		m.point = cell
	case n.mark == ',' && n.grouped && !m.commaExpected:
		m.doubtfulComma = cell
	case n.mark == ',':
		m.comma = cell
	}
}

func (m *decimalMarks) check() error {
	switch {
	case m.comma != "" && m.point != "":
		return fmt.Errorf("%s has a decimal comma and %s a point; use one mark throughout, and none for thousands", quote(m.comma), quote(m.point))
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
