package paths

import (
	"slices"

	"github.com/caucus/caucus/internal/analysis/spread"
)

// link is a way to a site, and how long it takes.
type link struct {
	to    int
	delay int64
}

// usefulLinks returns each site's links, less most of those that no shortest path needs.
func (t Table) usefulLinks() [][]link {
	links := make([][]link, t.Size)
	newScratch := func() []link { return make([]link, t.Size) }
	spread.Rows(t.Size, newScratch, func(scratch []link, site int) {
		links[site] = slices.Clone(t.prune(site, scratch))
	})
	return links
}

// typicalDegree estimates, from a few sites, how many useful links each has.
func (t Table) typicalDegree() int {
	const samples = 8
	scratch, total := make([]link, t.Size), 0
	for i := range samples {
		total += len(t.prune((2*i+1)*t.Size/(2*samples), scratch))
	}
	return total / samples
}

// prune keeps a site's nearest link, drops those that a detour through it matches, and repeats. A link
// gives way only to two shorter ones, so two links never stand in for each other.
func (t Table) prune(site int, scratch []link) []link {
	links := scratch[:0]
	for to, delay := range t.Row(site) {
		if delay < Far && to != site {
			links = append(links, link{to, delay})
		}
	}
	for kept := 0; kept < len(links); kept++ {
		nearest, least := kept, int64(Far)
		for i := kept; i < len(links); i++ {
			if links[i].delay < least {
				nearest, least = i, links[i].delay
			}
		}
		links[kept], links[nearest] = links[nearest], links[kept]
		onward := t.Row(links[kept].to)
		end := kept + 1
		for _, l := range links[end:] {
			if rest := onward[l.to]; least+rest > l.delay || rest >= l.delay || least == l.delay {
				links[end] = l
				end++
			}
		}
		links = links[:end]
	}
	return links
}
