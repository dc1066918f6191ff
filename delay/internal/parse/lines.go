package parse

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"

	"github.com/caucus/caucus/internal/analysis/latency"
)

// longestLine has room for the longest name of each of the most sites.
const longestLine = 4 << 20

// lines yields a text's lines that are not blank, with their numbers.
func (r *reader) lines(text io.Reader, split bufio.SplitFunc) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		scanner := bufio.NewScanner(text)
		scanner.Buffer(nil, longestLine)
		scanner.Split(split)
		at := 1
		for ; scanner.Scan(); at++ {
			line := scanner.Text()
			if strings.TrimSpace(line) != "" && !yield(at, line) {
				return
			}
			at += strings.Count(line, "\n")
		}
		if errors.Is(scanner.Err(), bufio.ErrTooLong) {
			r.fail(fmt.Errorf("line %d is over %d MiB, too long for a row within the limit of %d sites", at, longestLine>>20, latency.MaxSites))
		}
	}
}

// opensCell matches a line whose last quote is at the start of a cell.
var opensCell = regexp.MustCompile(`(^|[,;\t])"[^"]*$`)

func hasOddQuotes(line []byte) bool { return bytes.Count(line, []byte(`"`))%2 == 1 }

// scanRow is [bufio.ScanLines], except that a quoted cell may span a few lines.
func scanRow(data []byte, atEOF bool) (int, []byte, error) {
	const mostLines = 8 // so that a stray quote swallows nothing
	length, line, _ := bufio.ScanLines(data, atEOF)
	if !hasOddQuotes(line) || !opensCell.Match(line) {
		return length, line, nil
	}
	for end, count := length, 1; count < mostLines; count++ {
		more, next, _ := bufio.ScanLines(data[end:], atEOF)
		if more == 0 && !atEOF {
			return 0, nil, nil
		}
		if hasOddQuotes(next) {
			return end + more, data[:end+len(next)], nil
		}
		end += more
	}
	return length, line, nil
}
