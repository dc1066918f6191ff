package study

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/caucus/caucus/delay"
)

// topology is the links that the networks of one size may have.
type topology struct {
	size  int
	links []link
	// given says that every link exists and has its delays. Otherwise both are drawn for each trial.
	given bool
	// pings says that a working link keeps its figure even where a detour is shorter.
	pings bool
	// symmetric says that every link is as fast both ways, so that both preferences give the same ballots.
	symmetric bool
}

// link joins two nodes. Its delays are in any one unit.
type link struct {
	a, b      int32
	out, back int64
}

func everyPair(size int) *topology {
	t := &topology{size: size, links: make([]link, 0, size*(size-1)/2)}
	for a := range int32(size) {
		for b := a + 1; int(b) < size; b++ {
			t.links = append(t.links, link{a: a, b: b})
		}
	}
	return t
}

// topologyOf numbers a network's sites in natural order, so that the order of a file's rows breaks no tie.
func topologyOf(network *delay.Network) (*topology, error) {
	size := network.Len()
	if size < 2 || size > MaxNodes {
		return nil, fmt.Errorf("a study needs from 2 to %d sites, and the network has %d", MaxNodes, size)
	}
	if pieces := network.Pieces(); len(pieces) > 1 {
		return nil, &delay.SplitError{Pieces: pieces}
	}
	network, err := network.Only(slices.SortedFunc(slices.Values(network.Names()), delay.CompareNames))
	if err != nil {
		return nil, err
	}
	t := &topology{size: size, given: true, symmetric: true, pings: network.Kind() == delay.Pings}
	var longest time.Duration
	for _, pair := range everyPair(size).links {
		if out, measured := network.Figure(int(pair.a), int(pair.b)); measured {
			back, _ := network.Figure(int(pair.b), int(pair.a))
			t.links = append(t.links, link{pair.a, pair.b, int64(out), int64(back)})
			longest, t.symmetric = max(longest, out, back), t.symmetric && out == back
		}
	}
	if int64(longest) > math.MaxInt64/int64(2*size*size) {
		return nil, fmt.Errorf("delays of up to %v are too long to add up over %d sites; check the unit", longest, size)
	}
	return t, nil
}

// linked returns the percentage of pairs that have a link, to three figures.
func (t *topology) linked() float64 {
	share := 100 * float64(len(t.links)) / float64(t.size*(t.size-1)/2)
	scale := math.Pow10(2 - int(math.Floor(math.Log10(share))))
	return math.Round(share*scale) / scale
}
