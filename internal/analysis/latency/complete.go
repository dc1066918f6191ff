package latency

import (
	"slices"
	"sync/atomic"

	"github.com/caucus/caucus/internal/analysis/paths"
	"github.com/caucus/caucus/internal/analysis/spread"
)

// Complete works out the delay between every two sites, as the network's [Kind] says.
// It fails with a [*SplitError] if some have no path between them.
func (n *Network) Complete() (*Matrix, error) { return n.CompleteAmong(n.names, nil) }

// CompleteAmong is [Network.Complete] for the named sites, in that order. Their paths may pass through
// the others, and sites that they cannot reach do not matter. Progress, which may be nil, is told what
// share of the paths has been found, and its calls may overlap.
func (n *Network) CompleteAmong(names []string, progress func(share float64)) (*Matrix, error) {
	kept, picks, err := n.subset(names)
	if err != nil {
		return nil, err
	}
	whole := slices.Equal(names, n.names)
	if !whole && n.kind == Pings && !slices.ContainsFunc(picks, func(from int) bool { return n.lacks(from, picks) }) {
		direct, _ := n.Only(names) // the names were found above
		return direct.Complete()
	}
	unwanted := func(piece []int) bool {
		return !slices.ContainsFunc(piece, func(site int) bool { _, found := kept.Index(n.names[site]); return found })
	}
	all := n.pieces()
	count := len(all)
	switch pieces := slices.DeleteFunc(all, unwanted); {
	case len(pieces) > 1:
		return nil, &SplitError{n.named(pieces)}
	case count > 1:
		reachable, _ := n.Only(n.named(pieces)[0]) // as above
		return reachable.CompleteAmong(names, progress)
	}
	table := n.shortestFrom(picks, progress)
	if !whole {
		table = pick(table, picks)
	}
	return &Matrix{kept, table, n.symmetric()}, nil
}

// lacks reports whether a site has no figure to one of some others.
func (n *Network) lacks(from int, others []int) bool {
	return slices.ContainsFunc(others, func(to int) bool { _, measured := n.Figure(from, to); return !measured && to != from })
}

// shortestFrom returns a table that holds twice each one-way delay between the given sites.
func (n *Network) shortestFrom(sites []int, progress paths.Progress) paths.Table {
	table := paths.NewTable(n.Len())
	needsPaths := make([]bool, n.Len())
	spread.Each(n.Len(), func(from int) {
		row := table.Row(from)
		for to := range row {
			row[to] = paths.Far
		}
		row[from] = 0
		n.Figures(row, from)
		needsPaths[from] = n.kind == Links || slices.ContainsFunc(sites, func(to int) bool { return row[to] == paths.Far })
	})
	sources := slices.DeleteFunc(slices.Clone(sites), func(site int) bool { return !needsPaths[site] })
	if len(sources) == 0 {
		return table
	}
	table.ShortenRows(sources, progress)
	spread.Each(len(sites), func(i int) {
		row := table.Row(sites[i])
		if n.kind == Pings {
			n.Figures(row, sites[i]) // a ping stands against any shorter path
			return
		}
		for to := range row {
			row[to] *= 2
		}
	})
	return table
}

// symmetric reports whether no pair's two directions have different figures.
func (n *Network) symmetric() bool {
	var skewed atomic.Bool
	spread.Each(n.Len(), func(from int) {
		if skewed.Load() {
			return
		}
		for to, out := range n.rows[from].All() {
			if to >= from {
				continue
			}
			if back, measured := n.rows[to].Figure(from); measured && back != out {
				skewed.Store(true)
				return
			}
		}
	})
	return !skewed.Load()
}
