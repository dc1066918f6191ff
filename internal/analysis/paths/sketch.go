package paths

import (
	"math"
	"math/bits"
)

// sketch holds a rough figure for each source of a group, eight to a word, so that one subtraction compares
// eight. Source i has byte i/8 of word i%8. A figure is rounded down, and is at most roughest.
type sketch [groupSize / 8]uint64

const (
	// roughest leaves room in a byte for the sum of two figures, and a top bit that absorbs any borrow.
	roughest = 63
	topBit   = 0x80
	eachByte = 0x0101_0101_0101_0101
)

func (s *sketch) set(source int, figure uint64) {
	word, shift := &s[uint(source)%8], uint(source)&56
	*word = *word&^(0xff<<shift) | min(figure, roughest)<<shift
}

// sumsWithin returns a bit for each source whose figures in two sketches add up to at most a bound, which is
// below topBit. Much of a search's time is spent here, and a loop would take twice as long.
func sumsWithin(a, b *sketch, bound uint64) uint64 {
	bound = (topBit | bound) * eachByte
	word := func(i int) uint64 { return (bound - a[i] - b[i]) & (topBit * eachByte) >> (7 - i) }
	return word(0) | word(1) | word(2) | word(3) | word(4) | word(5) | word(6) | word(7)
}

// scale turns delays into rough figures. Any scale gives the same paths, and a good one gives them sooner.
type scale uint64

// scaleFor returns the scale on which a delay is about roughest.
func scaleFor(delay int64) scale { return scale(math.MaxUint64 / uint64(max(delay/roughest+1, 2))) }

// rough returns a delay's figure, below topBit. The figures of two parts never add up to more than that of the whole.
func (s scale) rough(delay int64) uint64 {
	figure, _ := bits.Mul64(uint64(delay), uint64(s))
	return min(figure, topBit-1)
}
