package tally

import (
	"cmp"
	"math/bits"
	"slices"
)

// shortBallot is the most candidates for which comparing every pair, with no branch, beats sorting.
const shortBallot = 30

// ranker finds each delay's place on a ballot.
type ranker struct {
	// nearer says how many delays are less than each. Equal delays have as many nearer ones, so that number
	// also indexes tied, which says how many share the place.
	nearer, tied []int32
	// The rest serves long ballots only.
	entries, spare []entry
	low, high      []int32
}

// entry is a candidate with the leading bits of its delay.
type entry struct {
	key       uint32
	candidate int32
}

func newRanker(size int) ranker {
	r := ranker{nearer: make([]int32, size), tied: make([]int32, size)}
	if size > shortBallot {
		digits := 1 << min(bits.Len(uint(size)), 12)
		r.entries, r.spare = make([]entry, size), make([]entry, size)
		r.low, r.high = make([]int32, digits), make([]int32, digits)
	}
	return r
}

// rank fills nearer and tied. No delay may be negative.
func (r *ranker) rank(delays []int64) {
	nearer, tied := r.nearer[:len(delays)], r.tied
	clear(tied)
	if len(delays) > shortBallot {
		r.sort(delays)
		for _, ahead := range nearer {
			tied[ahead]++
		}
		return
	}
	i := 0
	for ; i+2 < len(delays); i += 3 {
		x, y, z := countBelow(delays, delays[i], delays[i+1], delays[i+2])
		nearer[i], nearer[i+1], nearer[i+2] = int32(x), int32(y), int32(z)
		tied[x]++
		tied[y]++
		tied[z]++
	}
	if i < len(delays) {
		last := len(delays) - 1
		x, y, _ := countBelow(delays, delays[i], delays[last], 0)
		nearer[i], nearer[last] = int32(x), int32(y)
		tied[x]++
		tied[y] += int32(last - i)
	}
}

// countBelow counts the delays below each of three. Inlined, it would spill its counts from the registers.
//
//go:noinline
func countBelow(delays []int64, a, b, c int64) (belowA, belowB, belowC uint64) {
	for _, delay := range delays {
		belowA, belowB, belowC = countIfLess(belowA, delay, a), countIfLess(belowB, delay, b), countIfLess(belowC, delay, c)
	}
	return belowA, belowB, belowC
}

// countIfLess compiles to a subtraction and an addition of its borrow.
func countIfLess(count uint64, a, b int64) uint64 {
	_, less := bits.Sub64(uint64(a), uint64(b), 0)
	count, _ = bits.Add64(count, 0, less)
	return count
}

// sort fills nearer by a radix sort on the two leading digits, which tell nearly all delays apart.
func (r *ranker) sort(delays []int64) {
	least, most := delays[0], delays[0]
	for _, delay := range delays {
		least, most = min(least, delay), max(most, delay)
	}
	digit, mask := uint(bits.Len(uint(len(r.low)-1)))&31, uint32(len(r.low)-1)
	drop := uint(max(bits.Len64(uint64(most-least))-2*int(digit), 0)) & 63
	entries, spare, low, high := r.entries, r.spare, r.low, r.high
	clear(low)
	clear(high)
	for i, delay := range delays {
		key := uint32((delay - least) >> drop)
		entries[i] = entry{key, int32(i)}
		low[key&mask]++
		high[key>>digit]++
	}
	distribute(spare, entries, low, 0)
	distribute(entries, spare, high, digit)
	if !r.place(delays) {
		r.sortRuns(delays)
		r.place(delays)
	}
}

// distribute orders entries by one digit, given how many have each value of it.
func distribute(to, from []entry, counts []int32, shift uint) {
	var start int32
	for digit, count := range counts {
		counts[digit], start = start, start+count
	}
	mask := uint32(len(counts) - 1)
	for _, e := range from {
		next := &counts[e.key>>(shift&31)&mask]
		to[*next] = e
		*next++
	}
}

// place fills nearer from the entries' order, and reports whether that order was right.
func (r *ranker) place(delays []int64) bool {
	nearer, previous := r.nearer, delays[r.entries[0].candidate]
	var first, falls int64
	for i, e := range r.entries {
		delay := delays[e.candidate]
		first = max(first, int64(i)&((previous-delay)>>63))
		falls |= delay - previous
		nearer[e.candidate], previous = int32(first), delay
	}
	return falls >= 0
}

// sortRuns orders the entries whose leading digits are the same.
func (r *ranker) sortRuns(delays []int64) {
	entries := r.entries
	for i := 1; i < len(entries); i++ {
		if delays[entries[i].candidate] >= delays[entries[i-1].candidate] {
			continue
		}
		start, key := i-1, entries[i].key
		for start > 0 && entries[start-1].key == key {
			start--
		}
		for i+1 < len(entries) && entries[i+1].key == key {
			i++
		}
		slices.SortFunc(entries[start:i+1], func(a, b entry) int {
			return cmp.Compare(delays[a.candidate], delays[b.candidate])
		})
	}
}
