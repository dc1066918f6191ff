package parse

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/caucus/caucus/internal/analysis/latency"
)

const (
	// batchSize is how much text one goroutine splits and converts at a time.
	batchSize = 1 << 16
	// longestLine has room for the longest name of each of the most sites.
	longestLine = 4 << 20
)

// lineEnd tells the line ends of old Macs from all others.
func lineEnd(head string) string {
	if !strings.Contains(strings.TrimRight(head, "\n"), "\n") && strings.Contains(head, "\r") {
		return "\r"
	}
	return "\n"
}

// lines yields the lines that are not empty, with their numbers from 0. A quoted cell may span a few.
func lines(text, end string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for rest, at := text, 0; rest != ""; {
			length, count, _ := lineLength(rest, end)
			line := rest[:length]
			rest = rest[min(length+1, len(rest)):]
			if strings.TrimSpace(line) != "" && !yield(at, strings.TrimRight(line, "\r\n")) {
				return
			}
			at += count
		}
	}
}

// lineLength measures the first row of a text. It is unsure if the text ends inside a quoted cell.
func lineLength(text, end string) (length, count int, unsure bool) {
	const mostInOneRow = 8 // so that a stray quote swallows nothing
	first, rest, _ := strings.Cut(text, end)
	quotes := strings.Count(first, `"`)
	if quotes%2 == 0 {
		return len(first), 1, false
	}
	if open := strings.LastIndexByte(first, '"'); open > 0 && !strings.ContainsRune(",;\t", rune(first[open-1])) {
		return len(first), 1, false
	}
	for length, count = len(first), 2; rest != "" && count <= mostInOneRow; count++ {
		var next string
		next, rest, _ = strings.Cut(rest, end)
		length += len(end) + len(next)
		if quotes += strings.Count(next, `"`); quotes%2 == 0 {
			return length, count, false
		}
	}
	return len(first), 1, count <= mostInOneRow
}

// scanRows splits a stream into batches of whole rows.
func scanRows(end string) bufio.SplitFunc {
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && len(data) < batchSize {
			return 0, nil, nil
		}
		cut := len(data)
		if !atEOF {
			cut = bytes.LastIndex(data, []byte(end)) + 1
		}
		if !atEOF && bytes.IndexByte(data[:cut], '"') >= 0 {
			rest := string(data[:cut])
			for length, _, unsure := lineLength(rest, end); rest != "" && !unsure; length, _, unsure = lineLength(rest, end) {
				rest = rest[length+1:]
			}
			cut -= len(rest)
		}
		if cut == 0 {
			return 0, nil, nil
		}
		return cut, data[:cut], nil
	}
}

// batch is some rows, split into cells and converted to numbers. Its memory is used again and again.
type batch struct {
	ready    sync.WaitGroup
	splitter *splitter
	rows     []row
	cells    []string
	numerals []numeral
}

func (b *batch) fill(text, end string, firstLine int) {
	b.rows, b.cells, b.numerals = b.rows[:0], b.cells[:0], b.numerals[:0]
	for at, line := range lines(text, end) {
		comment := isComment(line)
		if comment {
			line = strings.TrimLeft(line, "#%/ ")
		}
		start := len(b.cells)
		b.cells = b.splitter.split(b.cells, line)
		b.numerals = slices.Grow(b.numerals, len(b.cells)-start)[:len(b.cells)]
		for i := start; i < len(b.cells); i++ {
			b.numerals[i].parsePlain(b.cells[i])
		}
		b.rows = append(b.rows, row{at: firstLine + at, cells: b.cells[start:], numerals: b.numerals[start:], comment: comment})
	}
}

// splitRows yields a stream's rows in order, while every core prepares those to come.
func (r *reader) splitRows(text io.Reader, end string, sep separator) iter.Seq[row] {
	return func(yield func(row) bool) {
		scanner := bufio.NewScanner(text)
		scanner.Buffer(nil, longestLine)
		scanner.Split(scanRows(end))
		var queue []*batch
		line := 1
		start := func(b *batch) {
			text, first := scanner.Text(), line
			line += strings.Count(text, end)
			b.ready.Go(func() { b.fill(text, end, first) })
			queue = append(queue, b)
		}
		for len(queue) < 4*min(runtime.GOMAXPROCS(0), 8) && scanner.Scan() {
			start(&batch{splitter: newSplitter(sep)})
		}
		for ; len(queue) > 0; queue = queue[1:] {
			queue[0].ready.Wait()
			for _, next := range queue[0].rows {
				if !yield(next) {
					return
				}
			}
			if scanner.Err() == nil && scanner.Scan() {
				start(queue[0])
			}
		}
		r.checkScan(scanner, line)
	}
}

// checkScan notes why a scanner stopped, unless that was the stream's own failure, which the stream keeps.
func (r *reader) checkScan(scanner *bufio.Scanner, line int) {
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		r.failed = fmt.Errorf("line %d is over %d MiB, too long for a row within the limit of %d sites", line, longestLine>>20, latency.MaxSites)
	}
}

// eachLine yields a stream's lines, trimmed, with their numbers.
func (r *reader) eachLine(text io.Reader) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		scanner := bufio.NewScanner(text)
		scanner.Buffer(nil, longestLine)
		at := 1
		for ; scanner.Scan(); at++ {
			if line := strings.TrimSpace(scanner.Text()); line != "" && !yield(at, line) {
				return
			}
		}
		r.checkScan(scanner, at)
	}
}
