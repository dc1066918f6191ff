// Package latency holds the networks and matrices that package delay publishes. They are apart from it
// so that a program which only holds elections does not link the readers of files.
package latency

import (
	"time"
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
	// cells holds, row by row, each figure in nanoseconds plus one. Zero then means "not measured", and
	// the untouched pages of a sparse network cost no memory.
	cells []int64
}

// NewNetwork returns a network of the named sites with nothing measured yet.
func NewNetwork(kind Kind, names []string) (*Network, error) {
	named, err := newSites(names)
	if err != nil {
		return nil, err
	}
	return &Network{sites: named, kind: kind, cells: make([]int64, len(names)*len(names))}, nil
}

// Kind says what the figures mean.
func (n *Network) Kind() Kind { return n.kind }

// Set records the figure measured from one site to another, in place of any earlier one. Zero is a figure
// like any other, a negative one means "not measured", and one above [MaxFigure] counts as MaxFigure.
// A site is always at zero from itself. Calls for different cells may run at the same time.
func (n *Network) Set(from, to int, figure time.Duration) {
	if from != to {
		n.row(from)[to] = int64(max(min(figure, MaxFigure), -1)) + 1
	}
}

// Figure returns what was measured from one site to another, or else in the opposite direction.
func (n *Network) Figure(from, to int) (figure time.Duration, measured bool) {
	cell := n.row(from)[to]
	if cell == 0 {
		cell = n.row(to)[from]
	}
	return time.Duration(max(cell-1, 0)), cell != 0
}

// Pairs counts the pairs of sites that have a figure in either direction, and those that have none.
func (n *Network) Pairs() (measured, missing int) {
	size := n.Len()
	for a := range size {
		for b := range a {
			if _, ok := n.Figure(a, b); ok {
				measured++
			}
		}
	}
	return measured, size*(size-1)/2 - measured
}

// Only returns a new network of the named sites, in that order, with the figures between them.
// To keep the paths through the other sites, use [Matrix.Only].
func (n *Network) Only(names []string) (*Network, error) {
	kept, cells, err := n.subset(names, n.cells)
	if err != nil {
		return nil, err
	}
	return &Network{sites: kept, kind: n.kind, cells: cells}, nil
}

func (n *Network) row(site int) []int64 {
	return n.cells[site*n.Len():][:n.Len()]
}
