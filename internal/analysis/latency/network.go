// Package latency holds the networks and matrices that package delay publishes. They are apart from it
// so that a program which only holds elections does not link the readers of files.
package latency

import (
	"sync"
	"time"

	"github.com/caucus/caucus/internal/analysis/spread"
)

const (
	// MaxSites is the size of the largest network.
	MaxSites = 10_000
	// MaxFigure is the longest delay that a network holds.
	MaxFigure = time.Hour
)

// Kind says what a network's figures mean.
type Kind uint8

const (
	// Pings are round trips between hosts, of which half counts for each direction. Real traffic takes
	// the measured route, so a shortest path stands in only for a pair with no figure.
	Pings Kind = iota
	// Links are the one-way delays of links. Traffic always takes the shortest path.
	Links
)

// String returns "pings" or "links".
func (k Kind) String() string {
	if k == Links {
		return "links"
	}
	return "pings"
}

// Network is a set of named sites and the figures measured between some of them. A pair with a figure
// in one direction only has that figure in both. Sites are numbered in the order of their names, as given.
type Network struct {
	sites
	kind Kind
	// setting guards rows against calls of Set at the same time.
	setting sync.Mutex
	rows    []Row
}

// NewNetwork returns a network of the named sites with nothing measured yet.
func NewNetwork(kind Kind, names []string) (*Network, error) {
	return FromRows(kind, names, make([]Row, len(names)))
}

// FromRows returns a network that takes over a row for each name. No row may have a figure for its own site.
func FromRows(kind Kind, names []string, rows []Row) (*Network, error) {
	named, err := newSites(names)
	if err != nil {
		return nil, err
	}
	return &Network{sites: named, kind: kind, rows: rows}, nil
}

// Kind says what the figures mean.
func (n *Network) Kind() Kind { return n.kind }

// Set records the figure measured from one site to another, in place of any earlier one. Zero is a figure
// like any other, a negative one means "not measured", and one above [MaxFigure] counts as MaxFigure.
// A site is always at zero from itself. Calls for different cells may run at the same time.
func (n *Network) Set(from, to int, figure time.Duration) {
	n.setting.Lock()
	defer n.setting.Unlock()
	if _ = n.rows[to]; from != to { // an unknown site panics here, and not in a later call
		n.rows[from].Set(to, min(figure, MaxFigure), n.Len())
	}
}

// Figure returns what was measured from one site to another, or else in the opposite direction.
func (n *Network) Figure(from, to int) (figure time.Duration, measured bool) {
	if figure, measured = n.rows[from].Figure(to); measured {
		return figure, true
	}
	return n.rows[to].Figure(from)
}

// Figures writes the figure from one site to each, in nanoseconds, and leaves the rest of a row as it is.
// It is [Network.Figure] in bulk.
func (n *Network) Figures(row []int64, from int) {
	own := &n.rows[from]
	for to := range n.rows {
		if cell := own.cell(to); cell != 0 {
			row[to] = cell - 1
		} else if cell = n.rows[to].cell(from); cell != 0 {
			row[to] = cell - 1
		}
	}
}

// Pairs counts the pairs of sites that have a figure in either direction, and those that have none.
func (n *Network) Pairs() (measured, missing int) {
	counts := spread.Rows(n.Len(), func() *int { return new(int) }, func(count *int, a int) {
		found := 0
		for b := range a {
			if n.rows[a].cell(b) != 0 || n.rows[b].cell(a) != 0 {
				found++
			}
		}
		*count += found
	})
	for _, count := range counts {
		measured += *count
	}
	return measured, n.Len()*(n.Len()-1)/2 - measured
}

// Only returns a new network of the named sites, in that order, with the figures between them.
// To keep the paths through the other sites, use [Network.CompleteAmong].
func (n *Network) Only(names []string) (*Network, error) {
	kept, picks, err := n.subset(names)
	if err != nil {
		return nil, err
	}
	rows := make([]Row, len(picks))
	spread.Each(len(picks), func(i int) {
		for j, to := range picks {
			if figure, measured := n.rows[picks[i]].Figure(to); measured {
				rows[i].Set(j, figure, len(picks))
			}
		}
	})
	return &Network{sites: kept, kind: n.kind, rows: rows}, nil
}
