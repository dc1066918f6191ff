package paths

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/caucus/caucus/internal/analysis/spread"
)

// groupSize is how many sources are searched from at once. A mask has a bit for each.
const groupSize = 64

// groupSearch finds the paths from a group of neighbouring sources, by Bellman-Ford. Most links lead away
// from the paths of them all, which one comparison of bounds shows, and sketches rule out most of the rest.
// It is one worker's state.
type groupSearch struct {
	table Table
	// links is shared by the workers, each of which thins those of the sources that it has finished.
	links []atomic.Pointer[links]
	// labels holds the least delay found to each site from each source. None of a site's is above its most.
	labels [][groupSize]int64
	most   []int64
	// belowMost says roughly by how much.
	belowMost []sketch
	scale     scale
	// changed marks the labels that have yet to be passed on along their site's links.
	changed []uint64
	// order has the sites nearest to the group first, so that one pass settles nearly every label.
	order   []reach
	chances []chance // scratch
}

// chance is one of a site's links, and the sources whose paths it may shorten.
type chance struct {
	to int
	// slack is by how much the least label here, with the link, is below the most there.
	slack   int64
	sources uint64
}

// searchInGroups shortens the rows of the sources, which are listed with neighbours together.
func (t Table) searchInGroups(sources []int, all []links, progress Progress) {
	shared := make([]atomic.Pointer[links], t.Size)
	for site, out := range all {
		shared[site].Store(&out)
	}
	groups := slices.Collect(slices.Chunk(sources, groupSize))
	newSearch := func() *groupSearch {
		s := &groupSearch{
			table: t, links: shared, labels: make([][groupSize]int64, t.Size), most: make([]int64, t.Size),
			changed: make([]uint64, t.Size), order: make([]reach, t.Size), chances: make([]chance, t.Size), belowMost: make([]sketch, t.Size),
		}
		preferHugePages(s.labels)
		return s
	}
	spread.JobsWith(len(groups), newSearch, func(s *groupSearch, i int) {
		s.from(groups[i])
		progress.tell(i+1, len(groups))
	})
}

func (s *groupSearch) from(sources []int) {
	var rows [groupSize][]int64
	for i := range rows {
		rows[i] = s.table.Row(sources[min(i, len(sources)-1)]) // a small group is filled up with its last source
	}
	s.load(&rows)
	for settled := false; !settled; {
		settled = true
		for _, next := range s.order {
			if s.changed[next.site] != 0 {
				s.passOn(next.site)
				settled = false
			}
		}
	}
	for site := range s.labels {
		for i, row := range &rows {
			row[site] = s.labels[site][i]
		}
	}
	for i, source := range sources {
		s.links[source].Store(s.links[source].Load().unbeaten(rows[i]))
	}
}

func (s *groupSearch) load(rows *[groupSize][]int64) {
	var spans []int64
	for site := range s.labels {
		var mean, most int64
		for i, row := range rows {
			s.labels[site][i], mean, most = row[site], mean+row[site]/groupSize, max(most, row[site])
		}
		s.most[site], s.changed[site], s.order[site] = most, math.MaxUint64, reach{site, mean}
		if site%16 == 0 {
			spans = append(spans, most-slices.Min(s.labels[site][:]))
		}
	}
	slices.SortFunc(s.order, func(a, b reach) int { return cmp.Compare(a.delay, b.delay) })
	// The scale leaves out the widest spans, so that a few wild figures do not blur all the rest.
	slices.Sort(spans)
	s.scale = scaleFor(spans[len(spans)*3/4])
	for site := range s.labels {
		for i, delay := range &s.labels[site] {
			s.belowMost[site].set(i, s.scale.rough(s.most[site]-delay))
		}
	}
}

// passOn lets the paths of a site's changed labels go on along its links.
func (s *groupSearch) passOn(site int) {
	own, changed, out := &s.labels[site], s.changed[site], s.links[site].Load()
	s.changed[site] = 0
	least := int64(Far)
	for rest := changed; rest != 0; rest &= rest - 1 {
		least = min(least, own[bits.TrailingZeros64(rest)])
	}
	var aboveLeast sketch
	for rest := changed; rest != 0; rest &= rest - 1 {
		i := bits.TrailingZeros64(rest)
		aboveLeast.set(i, s.scale.rough(own[i]-least))
	}
	for _, c := range s.bySketches(s.byBounds(out, least), &aboveLeast, changed) {
		theirs, most := &s.labels[c.to], s.most[c.to]
		delay := most - least - c.slack
		for rest := c.sources; rest != 0; rest &= rest - 1 {
			if i := bits.TrailingZeros64(rest); own[i]+delay < theirs[i] {
				theirs[i] = own[i] + delay
				s.belowMost[c.to].set(i, s.scale.rough(most-theirs[i]))
				s.changed[c.to] |= 1 << i
			}
		}
	}
}

// byBounds lists the links that have some slack. Like bySketches it has no branch, which would go either
// way at random. Inlined, they would run out of registers.
//
//go:noinline
func (s *groupSearch) byBounds(out *links, least int64) []chance {
	chances, most, delays, count := s.chances, s.most, out.delays[:len(out.to)], uint64(0)
	for link, to := range out.to {
		slack := most[to] - least - delays[link]
		chances[count].to, chances[count].slack = int(to), slack
		count += uint64(-slack) >> 63
	}
	return chances[:count]
}

// bySketches keeps the links that may shorten a path from one of the sources, and says from which. Such a
// source's label is above the least here, and below the most there, by less than the slack in all.
//
//go:noinline
func (s *groupSearch) bySketches(chances []chance, aboveLeast *sketch, sources uint64) []chance {
	var count uint64
	for _, c := range chances {
		c.sources = sources & sumsWithin(aboveLeast, &s.belowMost[c.to], s.scale.rough(c.slack))
		chances[count] = c
		count += (c.sources | -c.sources) >> 63
	}
	return chances[:count]
}
