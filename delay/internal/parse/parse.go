// Package parse reads files of latencies as people really save them. Every format becomes rows of
// text, and every figure ends in one tally, so names, units and repeats mean the same in all of them.
package parse

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Options steer a reading.
type Options struct {
	// Column names the figure to take where there are several.
	Column string
	// Links says that the figures are one-way delays.
	Links bool
	// Size is the input's length in bytes, if it is known.
	Size      int64
	MaxBytes  int64
	MaxSites  int
	MaxFigure time.Duration
}

// Result is what a file held.
type Result struct {
	Names []string
	// Cells holds each figure in nanoseconds, row by row. Zero means "not measured".
	Cells  []int64
	Format string
	// Column is where the figures came from, in a format that has a choice.
	Column string
	// Links is as in Options, or set by a format that can describe nothing else.
	Links bool
	// Notes tell what was assumed, merged or left out.
	Notes []string
}

// reader is one reading in progress.
type reader struct {
	Options
	result  Result
	sites   roster
	tally   tally
	marks   decimalMarks
	unit    time.Duration // of a figure whose cell and column name none
	skipped []string      // the first few of skips
	skips   int
}

// Read works out the input's format from its content, and reads it.
func Read(input io.Reader, options Options) (*Result, error) {
	text, err := load(input, options)
	if err != nil {
		return nil, err
	}
	r := &reader{Options: options, result: Result{Links: options.Links}, sites: newRoster(options.MaxSites), unit: time.Millisecond}
	switch start := strings.TrimSpace(text); {
	case start == "":
		err = errors.New("it is empty; give a matrix, an edge list, JSON or GraphML")
	case start[0] == '<':
		err = r.readGraphML(text)
	case looksLikeJSON(start):
		err = r.readJSON(text)
	default:
		err = r.readDelimited(text)
	}
	if err == nil {
		err = r.marks.check()
	}
	if err != nil {
		return nil, err
	}
	return r.finish()
}

func load(input io.Reader, options Options) (string, error) {
	tooLarge := fmt.Errorf("it is over the limit of %d MiB; keep only the sites and columns that matter", options.MaxBytes>>20)
	if options.Size > options.MaxBytes {
		return "", tooLarge
	}
	limited := &io.LimitedReader{R: input, N: options.MaxBytes + 1}
	decoded := bufio.NewReader(transform.NewReader(bufio.NewReaderSize(limited, 1<<16), unicode.BOMOverride(transform.Nop)))
	start, _ := decoded.Peek(8) // the copy below meets any error again
	if err := refuseBinary(start); err != nil {
		return "", err
	}
	// A file fits the first part. A pipe's parts are joined at the end, as growing one would copy it often.
	var parts []string
	for size := options.Size + 1<<10; ; size = min(2*size, 1<<20) {
		var part strings.Builder
		part.Grow(int(size))
		_, err := io.CopyN(&part, decoded, size)
		parts = append(parts, part.String())
		switch {
		case limited.N == 0:
			return "", tooLarge
		case errors.Is(err, io.EOF):
			return unfence(strings.Join(parts, "")), nil
		case err != nil:
			return "", err
		}
	}
}

func refuseBinary(start []byte) error {
	switch {
	case bytes.HasPrefix(start, []byte("PK\x03\x04")), bytes.HasPrefix(start, []byte("\xd0\xcf\x11\xe0")):
		return errors.New("it is a spreadsheet or an archive; save the sheet as CSV")
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return errors.New("it is compressed; unpack it first, with gunzip")
	case bytes.IndexByte(start, 0) >= 0, bytes.HasPrefix(start, []byte("%PDF")):
		return errors.New("it is not UTF-8 text; save it as CSV UTF-8")
	}
	return nil
}

// unfence removes a Markdown code fence from around the whole text, and keeps the line numbers.
func unfence(text string) string {
	if fenced := strings.TrimSpace(text); strings.HasPrefix(text, "```") && strings.Contains(fenced, "\n") {
		return strings.TrimRight(fenced[strings.IndexByte(fenced, '\n'):], "`")
	}
	return text
}

func (r *reader) finish() (*Result, error) {
	if r.tally.count == 0 {
		return nil, errors.New("it has no figure between two sites; blank, N/A, negative and 0 all mean \"not measured\"")
	}
	var merged []string
	r.result.Names, merged = r.sites.names()
	var repeated int
	r.result.Cells, repeated = r.tally.settle(len(r.result.Names))
	if repeated > 0 {
		r.notef("pairs given more than once take the median: %d", repeated)
	}
	r.noteList("spellings taken as one site", merged)
	if r.skips > 0 {
		r.notef("left out: %s", listFirst(r.skipped, r.skips))
	}
	if r.unit != time.Millisecond {
		r.notef("the file counts in units of %v", r.unit)
	}
	if header := Key(r.result.Column); !r.result.Links && (strings.Contains(header, "one way") || slices.Contains(words(header), "owd")) {
		r.notef("%s was taken as round trips; for one-way delays give --links", quote(r.result.Column))
	}
	return &r.result, nil
}

// record takes one measurement. Zero stands for one that is missing.
func (r *reader) record(from, to int, figure time.Duration) {
	if figure > 0 && from != to {
		r.tally.add(from, to, figure)
	}
}

// skip counts something that was left out, and describes it if it is among the first.
func (r *reader) skip(describe func() string) {
	if r.skips++; r.skips <= mostListed {
		r.skipped = append(r.skipped, describe())
	}
}

func (r *reader) notef(format string, args ...any) {
	r.result.Notes = append(r.result.Notes, fmt.Sprintf(format, args...))
}

func (r *reader) noteList(what string, items []string) {
	if len(items) > 0 {
		r.notef("%s: %s", what, abridge(items))
	}
}

// quote makes a file's text safe and short enough for a message.
func quote(text string) string { return fmt.Sprintf("%.60q", text) }

// mostListed keeps a list to one readable line.
const mostListed = 8

func abridge(items []string) string {
	return listFirst(items[:min(len(items), mostListed)], len(items))
}

func listFirst(first []string, total int) string {
	if total > len(first) {
		return fmt.Sprintf("%s and %d more", strings.Join(first, ", "), total-len(first))
	}
	return strings.Join(first, ", ")
}
