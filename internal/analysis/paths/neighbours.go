package paths

import (
	"cmp"
	"slices"
)

// byNeighbourhood orders sites so that each run of a group's size holds sites that are close together.
// Only the time of the search depends on how well it succeeds.
func (t Table) byNeighbourhood(sites []int) []int {
	t.bisect(sites, make([]int64, t.Size), make([]int64, t.Size))
	return sites
}

// bisect sorts sites along the line between two that are far apart, and then each half likewise.
func (t Table) bisect(sites []int, fromOne, fromOther []int64) {
	if len(sites) <= groupSize {
		return
	}
	one := t.estimate(fromOne, sites[0], sites)
	t.estimate(fromOther, t.estimate(fromOne, one, sites), sites)
	slices.SortFunc(sites, func(a, b int) int { return cmp.Compare(fromOne[a]-fromOther[a], fromOne[b]-fromOther[b]) })
	half := (len(sites)/groupSize + 1) / 2 * groupSize
	t.bisect(sites[:half], fromOne, fromOther)
	t.bisect(sites[half:], fromOne, fromOther)
}

// estimate writes the delay from a source to each of some sites, and returns the furthest. Where there is
// no link it takes two, since one misplaced site would spoil its whole group's bounds.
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
