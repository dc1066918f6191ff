package paths

import (
	"math/bits"
	"slices"

	"github.com/caucus/caucus/internal/analysis/spread"
)

// links holds the ways out of one site. The two lists are apart to save memory, as there may be many millions.
type links struct {
	to     []uint16
	delays []int64
}

// linksOf returns each site's links, less those that are marked as needless.
func (t Table) linksOf(needless siteSets) []links {
	all := make([]links, t.Size)
	newScratch := func() *links { return &links{} }
	spread.Rows(t.Size, newScratch, func(found *links, site int) {
		found.to, found.delays = found.to[:0], found.delays[:0]
		row := t.Row(site)
		for word, marks := range needless[site] {
			for rest := ^marks; rest != 0; rest &= rest - 1 {
				if to := word*wordSize + bits.TrailingZeros64(rest); to < len(row) && to != site && row[to] < Far {
					found.to, found.delays = append(found.to, uint16(to)), append(found.delays, row[to])
				}
			}
		}
		all[site] = links{slices.Clone(found.to), slices.Clone(found.delays)}
	})
	return all
}

// unbeaten returns the links that are shortest paths, given the delays of those.
func (l *links) unbeaten(shortest []int64) *links {
	kept := &links{make([]uint16, 0, len(l.to)), make([]int64, 0, len(l.to))}
	for link, to := range l.to {
		if l.delays[link] == shortest[to] {
			kept.to, kept.delays = append(kept.to, to), append(kept.delays, shortest[to])
		}
	}
	return kept
}

const wordSize = 64

// siteSets holds, for each site, a bit for each other.
type siteSets [][]uint64

func (t Table) newSiteSets() siteSets {
	sets := make(siteSets, t.Size)
	for site := range sets {
		sets[site] = make([]uint64, (t.Size+wordSize-1)/wordSize)
	}
	return sets
}

// prune shortens the table by the detours through each site's nearest neighbours, and returns the links that
// no shortest path needs. A link gives way only to shorter ones, so two never stand in for each other.
//
// A worker takes some columns of every row, in an order that keeps neighbours together, so the detours
// are read from the cache.
func (t Table) prune(order []int) siteSets {
	const columns = 8 * wordSize
	nearest, needless := make([][]reach, t.Size), t.newSiteSets()
	spread.Each(t.Size, func(site int) { nearest[site] = t.nearestTo(site) })
	spread.Jobs((t.Size+columns-1)/columns, func(job int) {
		first, end := job*columns, min((job+1)*columns, t.Size)
		part := func(site int) []int64 { return t.Row(site)[first:end] }
		detours := make([]int64, end-first)
		for _, site := range order {
			row, vias := part(site), nearest[site]
			if len(vias) == 0 {
				continue
			}
			for i := range detours {
				detours[i] = Far
			}
			for i := 0; i < len(vias); i += 3 {
				a, b, c := vias[i], vias[min(i+1, len(vias)-1)], vias[min(i+2, len(vias)-1)]
				relaxThree(detours, part(a.site), part(b.site), part(c.site), a.delay, b.delay, c.delay)
			}
			furthest, marks := vias[0].delay, needless[site][first/wordSize:]
			for i, detour := range detours {
				// A tie counts only beyond the neighbours, where it cannot be the link itself.
				beaten := uint64(min(detour-row[i], max(detour-row[i]-1, furthest-row[i]))) >> 63
				marks[i/wordSize] |= beaten << (i % wordSize)
				row[i] = min(row[i], detour)
			}
		}
	})
	return needless
}

// nearestTo returns a site's shortest links of more than no delay, the longest of them first.
func (t Table) nearestTo(site int) []reach {
	// More would prune little more, and each costs a pass over the table.
	const most = 48
	var longest heap // of negated delays
	bound := int64(Far)
	for to, delay := range t.Row(site) {
		if delay >= bound || delay == 0 {
			continue
		}
		if longest.push(reach{to, -delay}); len(longest) > most {
			bound = -longest.pop().delay
		}
	}
	for i := range longest {
		longest[i].delay *= -1
	}
	return longest
}
