package route

import (
	"iter"
	"math/bits"
)

// MaxNodes is the size of the largest cluster.
const MaxNodes = 64

// nodeSet is a set of positions in a sorted list of names.
type nodeSet uint64

func only(i int) nodeSet { return 1 << uint(i) }

func (s nodeSet) has(i int) bool { return s&only(i) != 0 }
func (s nodeSet) first() int     { return bits.TrailingZeros64(uint64(s)) }

func (s nodeSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := s; rest != 0 && yield(rest.first()); {
			rest &= rest - 1
		}
	}
}
