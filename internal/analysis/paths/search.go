package paths

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/caucus/caucus/internal/analysis/spread"
)

// searchFrom runs Dijkstra's algorithm from each source. Hubs, with many short links, go first, since a
// finished row spares the later searches everything that lies beyond its site.
func (t Table) searchFrom(sources []int, links []links, progress Progress) {
	pull, total := make([]float64, t.Size), 0
	for site := range links {
		total += len(links[site].to)
		for _, delay := range links[site].delays {
			pull[site] += 1 / float64(delay+1)
		}
	}
	slices.SortFunc(sources, func(a, b int) int {
		// Among equals the order is scattered: along a chain, finished rows would all lie to one side.
		return cmp.Or(cmp.Compare(pull[b], pull[a]), cmp.Compare(scatter(a), scatter(b)))
	})
	// heapCost is about how many links could be followed in the time that a site takes to pass through the heap.
	const heapCost = 40
	finished := make([]atomic.Bool, t.Size)
	newSearch := func() *search {
		return &search{table: t, links: links, finished: finished, reuses: total/t.Size + heapCost, labels: make([]int64, t.Size)}
	}
	spread.Rows(len(sources), newSearch, func(s *search, i int) {
		s.from(sources[i])
		progress.tell(i+1, len(sources))
	})
}

func scatter(site int) uint32 { return uint32(site) * 0x9e3779b9 }

// search is one worker's state.
type search struct {
	table    Table
	links    []links
	finished []atomic.Bool
	// reuses is how many finished rows a search reads at most. More would cost as much as following every link.
	reuses int
	// labels holds twice the least delay found to each site, plus one while its links are still to be
	// followed. A path through a finished row is even, so it wins a tie and closes the site unvisited.
	labels []int64
	open   heap
}

func (s *search) from(source int) {
	labels, reuses := s.labels, s.reuses
	for site := range labels {
		labels[site] = 2 * Far
	}
	labels[source] = 1
	s.open.push(reach{source, 1})
	for len(s.open) > 0 {
		next := s.open.pop()
		if labels[next.site] != next.delay {
			continue
		}
		base := next.delay - 1
		labels[next.site] = base
		if reuses > 0 && s.finished[next.site].Load() {
			reuses--
			relaxLabels(labels, s.table.Row(next.site), base)
			continue
		}
		out := s.links[next.site]
		for link, to := range out.to {
			if label := base + 2*out.delays[link] + 1; label < labels[to] {
				labels[to] = label
				s.open.push(reach{int(to), label})
			}
		}
	}
	row := s.table.Row(source)
	for site, label := range labels {
		row[site] = label >> 1
	}
	s.finished[source].Store(true)
}

func relaxLabels(labels, row []int64, base int64) {
	row = row[:len(labels)]
	for site, label := range labels {
		labels[site] = min(label, base+2*row[site])
	}
}

// scanFrom runs Dijkstra's algorithm on the table as it is, which suits sources too few to repay pruning.
func (t Table) scanFrom(sources []int, progress Progress) {
	for i, source := range sources {
		progress.tell(i, len(sources))
		row, visited := t.Row(source), make([]bool, t.Size)
		for nearest := source; nearest >= 0; {
			visited[nearest] = true
			relax(row, t.Row(nearest), row[nearest])
			nearest = -1
			least := int64(Far)
			for site, delay := range row {
				if delay < least && !visited[site] {
					nearest, least = site, delay
				}
			}
		}
	}
}
