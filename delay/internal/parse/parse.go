// Package parse reads files of latencies as people really save them. Every format is read as a stream,
// and every figure ends in one collection, so names, units and repeats mean the same in all of them.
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
	Links    bool
	MaxBytes int64
	// MostHeld is how much JSON is held whole before a list of records in it is read as a stream.
	MostHeld int64
}

// Input is one file.
type Input struct {
	Text io.Reader
	// Size is its length in bytes, if that is known.
	Size int64
	// Site is where it was measured. Only the output of ping needs it, since that does not say.
	Site string
}

// Result is what the files held.
type Result struct {
	Network *latency.Network
	// Formats and Columns list what the files had, once each.
	Formats, Columns []string
	// Notes tell what was assumed, merged or left out.
	Notes []string
	// Clients are the sites on one side only of a table whose sides have none in common.
	Clients []string
}

// collection is the sites and figures that have been read.
type collection struct {
	sites   siteIndex
	samples samples
}

// Parser reads any number of files as one network.
type Parser struct {
	Options
	collection
	result Result
	// pings is kept apart until every file is read, as only then are the names of all sources known.
	pings   pingCollection
	clients []int
	// hasLinks and hasPings say what kinds of figure the files held.
	hasLinks, hasPings bool
}

// reader is one file's reading.
type reader struct {
	*Parser
	format, column string
	// wanted is Options.Column, until something in the file has answered to it.
	wanted  string
	links   bool
	marks   decimalMarks
	unit    time.Duration // of a figure whose cell and column name none
	skipped []string      // the first few of skips
	skips   int
	notes   []string
	// failed is why the text, or a stream of rows or records, ended early. It outranks whatever went wrong after that.
	failed error
}

func (r *reader) fail(err error) { r.failed = cmp.Or(r.failed, err) }

// Read works out one input's format from its content, and adds its figures. It returns notes on this input alone.
func (p *Parser) Read(input Input) (notes []string, err error) {
	r := &reader{Parser: p, wanted: p.Column, links: p.Links, unit: time.Millisecond}
	text, head, err := r.open(input)
	if err != nil {
		return nil, err
	}
	before := p.samples.count
	switch start := strings.TrimSpace(head); {
	case start == "":
		err = errors.New("it is empty; give a matrix, an edge list, JSON, GraphML or the output of ping")
	case start[0] == '<':
		err = r.readGraphML(text)
	case looksLikeJSON(start):
		err = r.readJSON(text, head, input.Size)
	case looksLikePing(start):
		err = r.readPing(text, input.Site)
	default:
		if err = r.readDelimited(text, head); err != nil || p.samples.count == before {
			err = cmp.Or(refuseForeign(start), err)
		}
	}
	if err = cmp.Or(r.failed, err, r.marks.check()); err != nil {
		return nil, err
	}
	if p.hasLinks, p.hasPings = p.hasLinks || r.links, p.hasPings || !r.links; p.hasLinks && p.hasPings {
		return nil, errors.New("GraphML holds one-way delays of links, and the other files round trips; give --links if all hold links")
	}
	r.conclude()
	return r.notes, nil
}

func (r *reader) conclude() {
	r.result.Formats = appendNew(r.result.Formats, r.format)
	if r.column != "" {
		r.result.Columns = appendNew(r.result.Columns, r.column)
	}
	if r.skips > 0 {
		r.notef("left out: %s", latency.ListFirst(r.skipped, r.skips))
	}
	if r.unit != time.Millisecond {
		r.notef("the file counts in units of %v", r.unit)
	}
	if header := latency.Key(r.column); !r.links && (strings.Contains(header, "one way") || slices.Contains(words(header), "owd")) {
		r.notef("%s was taken as round trips; for one-way delays give --links", quote(r.column))
	}
}

// Finish returns the network of all that was read, with notes on the whole.
func (p *Parser) Finish() (*Result, error) {
	r := &reader{Parser: p}
	if err := r.addPings(); err != nil {
		return nil, err
	}
	if p.samples.count == 0 {
		return nil, errors.New("it has no figure between two sites; blank, N/A, negative and 0 all mean \"not measured\"")
	}
	names, merged := p.sites.names()
	rows := r.settle(&p.samples, len(names))
	r.noteList("spellings taken as one site", merged)
	kind := latency.Pings
	if p.hasLinks {
		kind = latency.Links
	}
	var err error
	p.result.Network, err = latency.FromRows(kind, names, rows)
	p.result.Notes, p.result.Clients = r.notes, p.clientNames(names, rows)
	return &p.result, err
}

// clientNames returns nothing if any file measured to a client, since the tables were then parts of a square one.
func (p *Parser) clientNames(names []string, rows []latency.Row) (clients []string) {
	for _, client := range distinct(p.clients) {
		for from := range rows {
			if _, measured := rows[from].Figure(client); measured {
				return nil
			}
		}
		clients = append(clients, names[client])
	}
	return clients
}

// adopt takes the figures of a file whose sites were numbered before they could be named.
func (r *reader) adopt(found *samples, sites []int) {
	rows := r.settle(found, len(sites))
	same := r.samples.count == 0
	for number, site := range sites {
		same = same && number == site
	}
	if same {
		r.samples = samples{first: rows, count: found.count} // the numbers are the same, and a copy would double the memory
		return
	}
	for from := range rows {
		for to, figure := range rows[from].All() {
			r.samples.add(sites[from], sites[to], figure)
		}
	}
}
