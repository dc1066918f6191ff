//go:build linux

package beat

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Open is the end of a span that has not ended.
const Open = time.Duration(math.MaxInt64)

// Span is one unbroken leadership, from its first beat to its last.
type Span struct {
	Node     int
	Token    uint64
	From, To time.Duration
}

// Timeline is every span so far, ordered by start.
type Timeline []Span

// Add applies events.
func (tl *Timeline) Add(events []Event) {
	for _, e := range events {
		if e.Began {
			*tl = append(*tl, Span{e.Node, e.Token, e.At, Open})
			continue
		}
		for i, s := range *tl {
			if s.Node == e.Node && s.Token == e.Token && s.To == Open {
				(*tl)[i].To = e.At
			}
		}
	}
	slices.SortStableFunc(*tl, func(a, b Span) int { return cmp.Compare(a.From, b.From) })
}

// Current returns the spans that have not been seen to end.
func (tl Timeline) Current() []Span { return tl.At(Open) }

// At returns the spans that cover t.
func (tl Timeline) At(t time.Duration) (spans []Span) {
	for _, s := range tl {
		if s.From <= t && t <= s.To {
			spans = append(spans, s)
		}
	}
	return spans
}

// Cover splits [from, to] into time with no leader, one, and more than one.
func (tl Timeline) Cover(from, to time.Duration) (none, one, many time.Duration) {
	edges := []time.Duration{from, to}
	for _, s := range tl {
		edges = append(edges, min(max(s.From, from), to), min(max(s.To, from), to))
	}
	slices.Sort(edges)
	for i, end := range edges[1:] {
		length := end - edges[i]
		switch len(tl.At(edges[i] + length/2)) {
		case 0:
			none += length
		case 1:
			one += length
		default:
			many += length
		}
	}
	return none, one, many
}

// Overlapped reports whether two spans ever met in [from, to]. Unlike Cover it
// also sees a lone stale beat, which has no length.
func (tl Timeline) Overlapped(from, to time.Duration) bool {
	return slices.ContainsFunc(tl, func(s Span) bool {
		return from <= s.From && s.From <= to && len(tl.At(s.From)) > 1
	})
}

// leaderships drops the spans that only resume an earlier one after a stall.
func (tl Timeline) leaderships() (first Timeline) {
	for _, s := range tl {
		if !slices.ContainsFunc(first, func(f Span) bool { return f.Node == s.Node && f.Token == s.Token }) {
			first = append(first, s)
		}
	}
	return first
}

// Changes counts the leaderships that began in (from, to], a node's
// re-election included.
func (tl Timeline) Changes(from, to time.Duration) (n int) {
	for _, s := range tl.leaderships() {
		if from < s.From && s.From <= to {
			n++
		}
	}
	return n
}

// TokensRose reports whether each leadership had a higher token than the last.
func (tl Timeline) TokensRose() bool {
	first := tl.leaderships()
	for i := 1; i < len(first); i++ {
		if first[i].Token <= first[i-1].Token {
			return false
		}
	}
	return true
}
