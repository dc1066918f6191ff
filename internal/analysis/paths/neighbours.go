package paths

import (
	"cmp"
	"slices"
)

// byNeighbourhood lists the sites so that each run of a tile's side holds sites that are close together.
// Only the time of Floyd-Warshall depends on how well it succeeds.
func (t Table) byNeighbourhood() []int {
	order := t.sites()
	t.bisect(order, make([]int64, t.Size), make([]int64, t.Size))
	return order
}

// bisect sorts sites along the line between two that are far apart, and then each half likewise.
func (t Table) bisect(sites []int, fromOne, fromOther []int64) {
	if len(sites) <= side {
		return
	}
	one := t.estimate(fromOne, sites[0], sites)
	t.estimate(fromOther, t.estimate(fromOne, one, sites), sites)
	slices.SortFunc(sites, func(a, b int) int { return cmp.Compare(fromOne[a]-fromOther[a], fromOne[b]-fromOther[b]) })
	half := (len(sites)/side + 1) / 2 * side
	t.bisect(sites[:half], fromOne, fromOther)
	t.bisect(sites[half:], fromOne, fromOther)
}

// estimate writes the delay from a source to each of some sites, and returns the furthest. Where there is
// no link it takes two, since one misplaced site would spoil its whole tile's bounds.
func (t Table) estimate(delays []int64, source int, sites []int) (furthest int) {
	row, furthest := t.Row(source), sites[0]
	for _, site := range sites {
		delay := row[site]
		if delay == Far {
			onward := t.Row(site)
			for _, via := range sites {
				delay = min(delay, row[via]+onward[via])
			}
		}
		if delays[site] = delay; delay > delays[furthest] {
			furthest = site
		}
	}
	return furthest
}

// throughHub returns the delays of short paths, though not the shortest, from each site to one hub and back.
// On a haphazard network the way through the hub beats most links, so Floyd-Warshall's bounds tell from the start.
func (t Table) throughHub() (toHub, fromHub []int64) {
	const hub, sweeps = 0, 2
	toHub, fromHub = make([]int64, t.Size), slices.Clone(t.Row(hub))
	for site := range toHub {
		toHub[site] = t.Row(site)[hub]
	}
	for range sweeps {
		for site, least := range toHub {
			for via, delay := range t.Row(site) {
				least = min(least, delay+toHub[via])
			}
			toHub[site] = least
			relax(fromHub, t.Row(site), fromHub[site])
		}
	}
	return toHub, fromHub
}
