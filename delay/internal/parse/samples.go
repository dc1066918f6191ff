package parse

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
)

// samples gathers the measurements of each pair, in memory that follows the pairs and not the file.
type samples struct {
	// first and second hold, for each site, the first two figures to each other. Most files give no more.
	first, second []latency.Row
	// series holds the further figures of each pair that has more.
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
		all = &series{runs: []run{{first, 1}, {second, 1}}}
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

// series is one pair's figures. It counts each different one, and rounds them once those are too many.
// The outcome does not depend on their order.
type series struct {
	runs []run
	// dropped is how many of a figure's significant bits are lost.
	dropped int
}

// run is a figure, and how often it was measured.
type run struct {
	figure time.Duration
	count  int
}

func (s *series) add(figure time.Duration, room int) {
	if s.runs = append(s.runs, run{figure, 1}); len(s.runs) >= 2*room {
		s.compact(room)
	}
}

// round returns the middle of the range of figures that share this one's leading bits.
func (s *series) round(figure time.Duration) time.Duration {
	const longest = 42 // bits, in an hour of nanoseconds
	step := time.Duration(1) << max(bits.Len64(uint64(figure))-longest+s.dropped, 0)
	return figure&^(step-1) + step/2
}

// compact sorts the runs and joins equal ones, and rounds them until they fit.
func (s *series) compact(room int) {
	slices.SortFunc(s.runs, func(a, b run) int { return cmp.Compare(a.figure, b.figure) })
	for ; ; s.dropped++ {
		joined := s.runs[:0]
		for _, next := range s.runs {
			if next.figure = s.round(next.figure); len(joined) > 0 && joined[len(joined)-1].figure == next.figure {
				joined[len(joined)-1].count += next.count
			} else {
				joined = append(joined, next)
			}
		}
		if s.runs = joined; len(joined) <= room {
			return
		}
	}
}

func (s *series) median(room int) time.Duration {
	s.compact(room)
	total := 0
	for _, each := range s.runs {
		total += each.count
	}
	nth := func(n int) time.Duration {
		return s.runs[slices.IndexFunc(s.runs, func(each run) bool { n -= each.count; return n < 0 })].figure
	}
	return min((nth((total-1)/2)+nth(total/2))/2, latency.MaxFigure)
}
