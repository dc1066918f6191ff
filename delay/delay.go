// Package delay describes networks by their measured delays, reads them from files, and works out the
// round trip between every two sites.
//
// A [Network] holds what was measured, gaps and all. Its Complete method fills the gaps with shortest
// paths and gives a [Matrix], on which package vote holds elections.
package delay

import "github.com/caucus/caucus/internal/analysis/latency"

const (
	// MaxSites is the size of the largest network.
	MaxSites = latency.MaxSites
	// MaxFigure is the longest delay that a network holds.
	MaxFigure = latency.MaxFigure
)

// Kind says what a network's figures mean.
type Kind = latency.Kind

const (
	// Pings are round trips between hosts, of which half counts for each direction. Real traffic takes
	// the measured route, so a shortest path stands in only for a pair with no figure.
	Pings = latency.Pings
	// Links are the one-way delays of links. Traffic always takes the shortest path.
	Links = latency.Links
)

// Network is a set of named sites and the figures measured between some of them. Set records a figure,
// Figure returns one, Only keeps some of the sites, and Complete gives the [Matrix].
// [latency.Network] lists every method.
type Network = latency.Network

// Matrix holds the delay from every site to every other, which OneWay and RoundTrip return. It never
// changes, so goroutines may share it. [latency.Matrix] lists every method.
type Matrix = latency.Matrix

// SplitError reports a network in which some sites have no path to the others. Its Pieces name them.
type SplitError = latency.SplitError

// NewNetwork returns a network of the named sites with nothing measured yet.
func NewNetwork(kind Kind, names []string) (*Network, error) { return latency.NewNetwork(kind, names) }

// CompareNames orders names naturally: runs of digits compare as numbers, so node2 comes before node10.
// Only equal names compare as equal.
func CompareNames(a, b string) int { return latency.CompareNames(a, b) }
