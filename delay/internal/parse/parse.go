// Package parse reads files of latencies as people really save them. Every format becomes rows of
// text, and every figure ends in one tally, so names, units and repeats mean the same in all of them.
package parse

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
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
		if err = r.readDelimited(text); err != nil || r.tally.count == 0 {
			err = cmp.Or(refuseForeign(start), err)
		}
	}
	if err == nil {
		err = r.marks.check()
	}
	if err != nil {
		return nil, err
	}
	return r.finish()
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
		r.notef("left out: %s", latency.ListFirst(r.skipped, r.skips))
	}
	if r.unit != time.Millisecond {
		r.notef("the file counts in units of %v", r.unit)
	}
	if header := latency.Key(r.result.Column); !r.result.Links && (strings.Contains(header, "one way") || slices.Contains(words(header), "owd")) {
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
