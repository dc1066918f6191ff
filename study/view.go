package study

import (
	"math"
	"time"

	"github.com/caucus/caucus/internal/analysis/paths"
	"github.com/caucus/caucus/internal/analysis/tally"
	"github.com/caucus/caucus/vote"
)

// view is one trial's network, either before failures or after: whom it elects, and how it judges them.
// Every tie goes to the lowest index, so that no rule is helped by the cost that it is judged on.
type view struct {
	oneWay, roundTrip paths.Table
	costs             []int64
	best, worst       int64
	// elected holds each strategy's winner.
	elected []int

	counted *tally.Tally
	scratch []int64
}

func newView(size, strategies int) *view {
	return &view{
		oneWay: paths.NewTable(size), roundTrip: paths.NewTable(size), costs: make([]int64, size),
		elected: make([]int, strategies), counted: tally.New(size), scratch: make([]int64, size),
	}
}

// measure works out the delays and costs of the network in one lane.
func (v *view) measure(t *topology, links []link, working []lanes, lane int) {
	v.lay(links, working, lane)
	if t.pings {
		v.oneWay.Fill()
		v.restore(links, working, lane)
	} else {
		v.oneWay.Shorten()
	}
	v.best, v.worst = math.MaxInt64, 0
	for node := range v.costs {
		cost := addBack(v.roundTrip.Row(node), v.oneWay.Row(node), v.oneWay.Cells[node:])
		v.costs[node], v.best, v.worst = cost, min(v.best, cost), max(v.worst, cost)
	}
}

func (v *view) lay(links []link, working []lanes, lane int) {
	cells, size := v.oneWay.Cells, v.oneWay.Size
	if 2*len(links) < size*(size-1) {
		for cell := range cells {
			cells[cell] = paths.Far
		}
		for node := range size {
			cells[node*size+node] = 0
		}
	}
	working = working[:len(links)]
	for i, l := range links {
		// Arithmetic stands in for a branch that would go either way at random.
		far := int64(^working[i]>>(lane%laneCount)&1) * paths.Far
		cells[int(l.a)*size+int(l.b)], cells[int(l.b)*size+int(l.a)] = max(l.out, far), max(l.back, far)
	}
}

// restore puts the working links' own figures back in place of any shorter path.
func (v *view) restore(links []link, working []lanes, lane int) {
	cells, size := v.oneWay.Cells, v.oneWay.Size
	for i, l := range links {
		works := -int64(working[i] >> (lane % laneCount) & 1)
		out, back := &cells[int(l.a)*size+int(l.b)], &cells[int(l.b)*size+int(l.a)]
		*out, *back = max(*out, l.out&works), max(*back, l.back&works)
	}
}

// addBack adds a row to the matching column, which starts its slice, and returns the total.
func addBack(trips, row, column []int64) (cost int64) {
	trips = trips[:len(row)]
	for to, out := range row {
		trip := out + column[to*len(row)]
		trips[to] = trip
		cost += trip
	}
	return cost
}

// elect finds the winner of every strategy but the random one. Those that share a preference are adjacent.
func (v *view) elect(t *topology, strategies []Strategy) {
	var favourites winners
	var countedBy vote.Preference
	counted := false
	for i, s := range strategies {
		if s.Rule.HasBallots() && (!counted || s.Preference != countedBy && !t.symmetric) {
			favourites, countedBy, counted = v.count(s.Preference), s.Preference, true
		}
		switch s.Rule {
		case vote.Borda:
			v.elected[i] = favourites.borda
		case vote.Plurality:
			v.elected[i] = favourites.plurality
		case vote.PluApp:
			v.elected[i] = favourites.pluApp
		case vote.Mean:
			v.elected[i] = v.least(func(node int) int64 { return v.costs[node] })
		case vote.Quorum:
			v.elected[i] = v.least(v.quorumRoundTrip)
		case vote.LowestID, vote.Random:
			v.elected[i] = 0
		}
	}
}

type winners struct{ borda, plurality, pluApp int }

func (v *view) count(preference vote.Preference) winners {
	delays := v.roundTrip
	if preference == vote.OneWay {
		delays = v.oneWay
	}
	v.counted.Reset()
	for voter := range delays.Size {
		v.counted.Cast(delays.Row(voter), voter, 1)
	}
	// A score and its node share a word, so that the greatest word is the winner, found with no branch.
	// These bits hold MaxNodes, and the rest any score.
	const nodeBits, lastNode = 11, 1<<11 - 1
	var borda, plurality, pluApp int64
	for node := range delays.Size {
		early := int64(lastNode - node)
		borda = max(borda, v.counted.Borda(node)<<nodeBits|early)
		plurality = max(plurality, v.counted.Plurality(node)<<nodeBits|early)
		pluApp = max(pluApp, v.counted.PluApp(node)<<nodeBits|early)
	}
	return winners{int(^borda & lastNode), int(^plurality & lastNode), int(^pluApp & lastNode)}
}

func (v *view) quorumRoundTrip(node int) int64 {
	copy(v.scratch, v.roundTrip.Row(node))
	return tally.Nth(v.scratch, len(v.scratch)/2)
}

func (v *view) least(figure func(node int) int64) (winner int) {
	least := int64(math.MaxInt64)
	for node := range v.costs {
		if f := figure(node); f < least {
			winner, least = node, f
		}
	}
	return winner
}

func (v *view) relativeError(leader int) float64 {
	return tally.RelativeError(time.Duration(v.costs[leader]), time.Duration(v.best), time.Duration(v.worst))
}
