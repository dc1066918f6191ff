package parse

import (
	"cmp"
	"encoding/csv"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/caucus/caucus/internal/analysis/latency"
)

// separator is the byte between cells, or one of the two kinds of blank space.
type separator byte

const (
	spaces separator = ' ' // any run of spaces and tabs
	gaps   separator = 0   // two or more, in columns that were aligned for the eye
)

// widest is where a row is cut short. It leaves room for labels and extras beside the most sites.
const widest = latency.MaxSites + 16

// readDelimited reads text with a row on each line.
func (r *reader) readDelimited(text io.Reader, head string) error {
	sep := findSeparator(r.lines(strings.NewReader(head), scanRow))
	r.marks.commaExpected = sep == ';'
	t := newTable("line", splitRows(r.lines(text, scanRow), sep))
	t.collapsed = sep == spaces || sep == gaps
	return r.readTable(t)
}

func isComment(line string) bool {
	if strings.HasPrefix(line, "//") {
		return true
	}
	// "#1" is a name, and "#," the corner of a matrix.
	return (line[0] == '#' || line[0] == '%') && (len(line) == 1 || !strings.ContainsRune("0123456789,;\t|", rune(line[1])))
}

// findSeparator takes the least ambiguous separator that makes rows of figures out of the first lines.
// Names may hold spaces or commas, and figures commas, so the one that makes most cells is often wrong.
func findSeparator(lines iter.Seq2[int, string]) separator {
	var sample []string
	budget := 1 << 17
	for _, line := range lines {
		if !isComment(line) {
			sample = append(sample, line[:min(len(line), 1<<16)])
			budget -= len(line)
		}
		if len(sample) == 400 || budget < 0 && len(sample) >= 8 {
			break
		}
	}
	candidates := []separator{'\t', ';', '|', ',', spaces}
	for _, width := range []int{3, 2} {
		counts := make([]int, len(candidates))
		for i, sep := range candidates {
			counts[i], _ = sep.fit(sample, width)
		}
		i := slices.IndexFunc(counts, func(count int) bool { return count > 0 && 2*count >= slices.Max(counts) })
		if i < 0 {
			continue
		}
		if _, even := spaces.fit(sample, width); candidates[i] == spaces && !even {
			if count, even := gaps.fit(sample, width); even && 2*count > counts[i] {
				return gaps
			}
		}
		return candidates[i]
	}
	return ','
}

// fit counts the lines that split into at least width cells with a figure among them, and reports
// whether they all split into as many.
func (s separator) fit(sample []string, width int) (count int, even bool) {
	splitter := newSplitter(s)
	widths := map[int]bool{}
	for _, line := range sample {
		cells := splitter.split(nil, line)
		if (len(cells) >= width || s == '|' && line[0] == '|') && slices.ContainsFunc(cells, isNumber) && !slices.ContainsFunc(cells, isSeveralFigures) {
			count++
			widths[len(cells)] = true
		}
	}
	return count, len(widths) == 1
}

func isSeveralFigures(cell string) bool {
	return strings.ContainsAny(cell, " \t") && strings.Trim(cell, "0123456789. \t") == ""
}

// splitter splits lines into cells. It serves one goroutine.
type splitter struct {
	separator
	line *strings.Reader
	csv  *csv.Reader
}

var (
	gap = regexp.MustCompile(`[ \t]{2,}|\t`)
	// paddedQuote is blank space between a closing quote and the separator, which CSV forbids and people type.
	paddedQuote = regexp.MustCompile(`" +([,;|\t]|$)`)
)

func newSplitter(sep separator) *splitter {
	s := &splitter{separator: sep, line: new(strings.Reader)}
	s.csv = csv.NewReader(s.line)
	s.csv.Comma, s.csv.FieldsPerRecord, s.csv.ReuseRecord = rune(cmp.Or(sep, '\t')), -1, true
	s.csv.TrimLeadingSpace = s.csv.Comma != '\t'
	return s
}

// split appends a line's cells, trimmed and unquoted, up to the widest that a row may be.
func (s *splitter) split(cells []string, line string) []string {
	start := len(cells)
	switch s.separator {
	case spaces:
		if strings.Contains(line, `"`) {
			cells = append(cells, s.record(strings.ReplaceAll(strings.TrimSpace(line), "\t", " "))...)
		} else {
			cells = slices.AppendSeq(cells, strings.FieldsSeq(line))
		}
	case gaps:
		cells = append(cells, s.record(gap.ReplaceAllString(strings.TrimSpace(line), "\t"))...)
	case '|':
		line = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(line), "|"), "|")
		if strings.Trim(line, "|-:+= ") == "" { // the rule under a Markdown header
			return cells
		}
		fallthrough
	default:
		return append(cells, s.record(line)...)
	}
	return cells[:start+len(joinUnits(cells[start:]))]
}

func (s *splitter) record(line string) []string {
	if strings.Contains(line, `" `) {
		line = paddedQuote.ReplaceAllString(line, `"$1`)
	}
	s.line.Reset(line)
	cells, err := s.csv.Read()
	if err != nil { // a stray quote, as in 5" or in a title, is part of its cell
		cells = strings.SplitN(line, string(s.csv.Comma), widest)
		*s = *newSplitter(s.separator) // or the rest of a row of several lines would be read next
	}
	cells = upTo(cells, widest)
	for i, cell := range cells {
		if cell == "" || isDigit(cell[0]) && isDigit(cell[len(cell)-1]) {
			continue
		}
		cells[i] = strings.TrimFunc(cell, func(c rune) bool {
			return unicode.IsSpace(c) || c == 0 || s.separator == '|' && (c == '*' || c == '`') || err != nil && c == '"'
		})
	}
	return cells
}

// joinUnits puts each unit back with the cell that blank space parted it from.
func joinUnits(words []string) []string {
	cells := words[:0]
	for _, word := range upTo(words, 2*widest) {
		if last := len(cells) - 1; last >= 0 && word != "" && !isDigit(word[0]) && isUnitOf(word, cells[last], last) {
			cells[last] += " " + word
		} else {
			cells = append(cells, word)
		}
	}
	return upTo(cells, widest)
}

// isUnitOf reports whether a word ends the cell before it, as in "12 ms" and "rtt (ms)".
// The second word of a row is never a bare one: it is the site in "1 s 12".
func isUnitOf(word, previous string, column int) bool {
	if bare := strings.Trim(word, "()[]"); bare != word {
		return unitNamed(bare) != 0
	}
	return column > 0 && unitNamed(word) != 0 && (isNumber(previous) || typicality(previous) > 0)
}
