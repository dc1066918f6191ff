package study

import (
	"math"
	"math/rand/v2"
)

// lanes is a set among 64 networks that are drawn side by side, one in each bit. Most draws of a sparse
// network are thrown away as not connected, and this way each costs a 64th of the work.
type lanes = uint64

const (
	laneCount = 64
	allLanes  = lanes(math.MaxUint64)
)

// batch is 64 networks, before and after failures.
type batch struct {
	*setting
	random rand.PCG
	// intact and damaged say, for each link, in which networks it works.
	intact, damaged []lanes
	reached         []lanes
}

// draw replaces the networks, and says which are connected before failures and after.
func (b *batch) draw() (before, after lanes) {
	connect, fail := b.connect/100, b.fail/100
	for i := range b.links {
		exists := allLanes
		if !b.given {
			exists = b.pick(allLanes, connect)
		}
		b.intact[i], b.damaged[i] = exists, exists&^b.pick(exists, fail)
	}
	after = b.connected(b.damaged)
	if after == allLanes || fail == 0 {
		return after, after
	}
	return b.connected(b.intact), after
}

// pick keeps each lane with the given chance. Every lane draws a number, one binary digit at a time, until
// it differs from the chance; half of those left do so at each digit.
func (b *batch) pick(among lanes, chance float64) (picked lanes) {
	if chance >= 1 {
		return among
	}
	for digits := uint64(chance*(1<<63)) << 1; among != 0 && digits != 0; digits <<= 1 {
		decided := among & b.random.Uint64()
		picked |= decided & -(digits >> 63)
		among &^= decided
	}
	return picked
}

// connected floods every network from its first node.
func (b *batch) connected(working []lanes) lanes {
	reached := b.reached[:b.size]
	clear(reached)
	reached[0] = allLanes
	for {
		var news lanes
		for i, l := range b.links {
			crossing := working[i] & (reached[l.a] ^ reached[l.b])
			reached[l.a] |= crossing
			reached[l.b] |= crossing
			news |= crossing
		}
		whole := allLanes
		for _, networks := range reached {
			whole &= networks
		}
		if news&^whole == 0 {
			return whole
		}
	}
}
