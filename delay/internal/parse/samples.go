package parse

import (
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
)

// samples gathers the measurements of each pair, in memory that follows the pairs and not the file.
type samples struct {
	// first and second hold, for each site, the first two figures to each other. Most files give no more.
	first, second []latency.Row
	// series holds every figure of each pair that has more.
	series map[[2]int32]*series
	count  int
}

// reserve makes room for that many sites.
func (s *samples) reserve(sites int) {
	s.first = append(s.first, make([]latency.Row, max(sites-len(s.first), 0))...)
	s.second = append(s.second, make([]latency.Row, len(s.first)-len(s.second))...)
}

// add takes one measurement. Zero stands for one that is missing.
func (s *samples) add(from, to int, figure time.Duration) {
	if figure <= 0 || from == to {
		return
	}
	if s.count++; max(from, to) >= len(s.second) {
		s.reserve(max(from, to) + 1)
	}
	first, taken := s.first[from].Figure(to)
	if !taken {
		s.first[from].Set(to, figure, len(s.first))
		return
	}
	second, taken := s.second[from].Figure(to)
	if !taken {
		s.second[from].Set(to, figure, len(s.first))
		return
	}
	pair := [2]int32{int32(from), int32(to)}
	all := s.series[pair]
	if all == nil {
		if s.series == nil {
			s.series = map[[2]int32]*series{}
		}
		all = &series{figures: []time.Duration{first, second}}
		s.series[pair] = all
	}
	all.add(figure, s.room())
}

// room is how many different figures each series may keep.
func (s *samples) room() int { return max((1<<21)/len(s.series), 512) }

// settle returns each site's row, with the median for each pair that was measured more than once.
func (r *reader) settle(s *samples, sites int) []latency.Row {
	s.reserve(sites)
	var repeated, rounded int
	for from := range s.second {
		for to, second := range s.second[from].All() {
			first, _ := s.first[from].Figure(to)
			median := (first + second) / 2
			if all := s.series[[2]int32{int32(from), int32(to)}]; all != nil {
				if median = all.median(s.room()); all.dropped > 0 {
					rounded++
				}
			}
			s.first[from].Set(to, median, sites)
			repeated++
		}
	}
	if repeated > 0 {
		r.notef("pairs given more than once take the median: %d", repeated)
	}
	if rounded > 0 {
		r.notef("pairs with over %d different figures, which were rounded to save memory: %d", s.room(), rounded)
	}
	return s.first
}

// series is one pair's figures. It lists them while they are few, then counts each different one, and
// rounds them once those are too many. The outcome does not depend on their order.
type series struct {
	figures []time.Duration
	counts  map[time.Duration]int
	// dropped is how many of a figure's significant bits are lost.
	dropped int
}

func (s *series) add(figure time.Duration, room int) {
	if s.counts == nil {
		s.figures = append(s.figures, figure)
	} else {
		s.counts[s.round(figure)]++
	}
	s.shrink(room)
}

// round returns the middle of the range of figures that share this one's leading bits.
func (s *series) round(figure time.Duration) time.Duration {
	const longest = 42 // bits, in an hour of nanoseconds
	step := time.Duration(1) << max(bits.Len64(uint64(figure))-longest+s.dropped, 0)
	return figure&^(step-1) + step/2
}

func (s *series) shrink(room int) {
	if len(s.figures) > room {
		s.count()
	}
	for len(s.counts) > room {
		s.dropped++
		coarser := map[time.Duration]int{}
		for figure, count := range s.counts {
			coarser[s.round(figure)] += count
		}
		s.counts = coarser
	}
}

func (s *series) count() {
	s.counts = map[time.Duration]int{}
	for _, figure := range s.figures {
		s.counts[figure]++
	}
	s.figures = nil
}

func (s *series) median(room int) time.Duration {
	if s.shrink(room); s.counts == nil {
		slices.Sort(s.figures)
		return (s.figures[(len(s.figures)-1)/2] + s.figures[len(s.figures)/2]) / 2
	}
	total := 0
	for _, count := range s.counts {
		total += count
	}
	sorted := slices.Sorted(maps.Keys(s.counts))
	nth := func(n int) time.Duration {
		return sorted[slices.IndexFunc(sorted, func(figure time.Duration) bool { n -= s.counts[figure]; return n < 0 })]
	}
	return min((nth((total-1)/2)+nth(total/2))/2, latency.MaxFigure)
}
