package parse

import (
	"iter"
	"slices"
	"strings"
	"unicode"
)

// separator is the byte between cells, or one of the two kinds of blank space.
type separator byte

const (
	spaces separator = ' ' // any run of spaces and tabs
	gaps   separator = 0   // two or more, in columns that were aligned for the eye
)

// readDelimited reads text with a row on each line.
func (r *reader) readDelimited(text string) error {
	sep := findSeparator(text, r.widest())
	r.marks.commaExpected = sep == ';'
	return r.readTable(&table{noun: "line", collapsed: sep == spaces || sep == gaps, rows: func(yield func(row) bool) {
		var cells []string
		for at, line := range lines(text) {
			comment := isComment(line)
			if comment {
				line = strings.TrimLeft(line, "#%/ ")
			}
			if cells = sep.split(cells[:0], line, r.widest()); !yield(row{at, cells, comment}) {
				return
			}
		}
	}})
}

// widest is where a row is cut short. It leaves room for labels and extras beside the most sites.
func (r *reader) widest() int { return r.MaxSites + 16 }

func isComment(line string) bool {
	if strings.HasPrefix(line, "//") {
		return true
	}
	// "#1" is a name, and "#," the corner of a matrix.
	return (line[0] == '#' || line[0] == '%') && (len(line) == 1 || !strings.ContainsRune("0123456789,;\t|", rune(line[1])))
}

// lines yields the lines that are not empty, with their numbers. A quoted cell may span a few.
func lines(text string) iter.Seq2[int, string] {
	end := "\n"
	if !strings.Contains(strings.TrimRight(text, "\n"), "\n") {
		end = "\r"
	}
	return func(yield func(int, string) bool) {
		for rest, at := text, 1; rest != ""; {
			length, count := lineLength(rest, end)
			line := rest[:length]
			rest = rest[min(length+1, len(rest)):]
			if strings.TrimSpace(line) != "" && !yield(at, strings.TrimRight(line, "\r\n")) {
				return
			}
			at += count
		}
	}
}

func lineLength(text, end string) (length, count int) {
	const mostInOneRow = 8
	first, rest, _ := strings.Cut(text, end)
	quotes := strings.Count(first, `"`)
	if open := strings.LastIndexByte(first, '"'); quotes%2 == 0 || open > 0 && !strings.ContainsRune(",;\t", rune(first[open-1])) {
		return len(first), 1
	}
	for length, count = len(first), 2; rest != "" && count <= mostInOneRow; count++ {
		var next string
		next, rest, _ = strings.Cut(rest, end)
		length += len(end) + len(next)
		if quotes += strings.Count(next, `"`); quotes%2 == 0 {
			return length, count
		}
	}
	return len(first), 1
}

// findSeparator takes the least ambiguous separator that makes rows of figures out of the first lines.
// Names may hold spaces or commas, and figures commas, so the one that makes most cells is often wrong.
func findSeparator(text string, widest int) separator {
	var sample []string
	budget := 1 << 17
	for _, line := range lines(text) {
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
			counts[i], _ = sep.fit(sample, width, widest)
		}
		i := slices.IndexFunc(counts, func(count int) bool { return count > 0 && 2*count >= slices.Max(counts) })
		if i < 0 {
			continue
		}
		if _, even := spaces.fit(sample, width, widest); candidates[i] == spaces && !even {
			if count, even := gaps.fit(sample, width, widest); even && 2*count > counts[i] {
				return gaps
			}
		}
		return candidates[i]
	}
	return ','
}

// fit counts the lines that split into at least width cells with a figure among them, and reports
// whether they all split into as many.
func (s separator) fit(sample []string, width, widest int) (count int, even bool) {
	var cells []string
	widths := map[int]bool{}
	for _, line := range sample {
		cells = s.split(cells[:0], line, widest)
		if (len(cells) >= width || s == '|' && line[0] == '|') && slices.ContainsFunc(cells, isNumber) && !slices.ContainsFunc(cells, isSeveralFigures) {
			count++
			widths[len(cells)] = true
		}
	}
	return count, len(widths) == 1
}

func isNumber(cell string) bool { return classify(cell) == number }

func isSeveralFigures(cell string) bool {
	return strings.ContainsAny(cell, " \t") && strings.Trim(cell, "0123456789. \t") == ""
}

// split appends a line's cells, trimmed and unquoted, up to the widest that a row may be.
func (s separator) split(cells []string, line string, widest int) []string {
	switch s {
	case spaces, gaps:
		return s.splitAtBlanks(cells, line, widest)
	case '|':
		line = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(line), "|"), "|")
		if strings.Trim(line, "|-:+= ") == "" { // the rule under a Markdown header
			return cells
		}
	}
	for more := true; more && len(cells) < widest; {
		var cell string
		if quoted, rest, ok := cutQuoted(line); ok {
			cell, line = quoted, rest
		}
		end := 0
		for end < len(line) && line[end] != byte(s) { // cells are too short for IndexByte to pay
			end++
		}
		cell = trim(cell + line[:end])
		if more = end < len(line); more {
			line = line[end+1:]
		}
		if s == '|' {
			cell = strings.Trim(cell, "*`")
		}
		cells = append(cells, cell)
	}
	return cells
}

func (s separator) splitAtBlanks(cells []string, line string, widest int) []string {
	for line = trim(line); line != "" && len(cells) < widest; {
		cell, rest, quoted := cutQuoted(line)
		if !quoted {
			end := 0
			for end < len(line) && (line[end] > ' ' || s.staysInCell(line[end:])) {
				end++
			}
			cell, rest = line[:end], line[end:]
		}
		for line = rest; line != "" && isSpace(line[0]); {
			line = line[1:]
		}
		if last := len(cells) - 1; !quoted && !isDigit(cell[0]) && last >= 0 && isUnitOf(cell, cells[last], last) {
			cells[last] += " " + cell
		} else {
			cells = append(cells, cell)
		}
	}
	return cells
}

func (s separator) staysInCell(rest string) bool {
	return !isSpace(rest[0]) || s == gaps && rest[0] == ' ' && len(rest) > 1 && !isSpace(rest[1])
}

// isUnitOf reports whether a word ends the cell before it, as in "12 ms" and "rtt (ms)".
// The second word of a row is never a bare one: it is the site in "1 s 12".
func isUnitOf(word, previous string, column int) bool {
	if bare := strings.Trim(word, "()[]"); bare != word {
		return unitNamed(bare) != 0
	}
	return column > 0 && unitNamed(word) != 0 && (isNumber(previous) || typicality(previous) > 0)
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' }

func trim(cell string) string {
	if cell != "" && isDigit(cell[0]) && isDigit(cell[len(cell)-1]) {
		return cell
	}
	return strings.TrimFunc(cell, func(c rune) bool { return unicode.IsSpace(c) || c == 0 })
}

// cutQuoted takes a quoted cell, in which two quotes stand for one, off the front of a line.
func cutQuoted(line string) (cell, rest string, ok bool) {
	if line == "" || line[0] > '"' {
		return "", line, false
	}
	body, ok := strings.CutPrefix(strings.TrimLeft(line, " "), `"`)
	for i := 0; ok && i < len(body); i++ {
		if body[i] != '"' {
			continue
		}
		if !strings.HasPrefix(body[i+1:], `"`) {
			return strings.ReplaceAll(body[:i], `""`, `"`), body[i+1:], true
		}
		i++
	}
	return "", line, false
}
