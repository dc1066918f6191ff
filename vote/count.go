package vote

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
	"github.com/caucus/caucus/internal/analysis/spread"
	"github.com/caucus/caucus/internal/analysis/tally"
)

// count is all that any rule needs to know, gathered in one pass over the matrix.
type count struct {
	*electorate
	preference Preference
	// standings is in the order of the candidates, and lacks what depends on the rule.
	standings []Standing
	tally     *tally.Tally
}

// clerk counts some of the sites. A large election has one for each core.
type clerk struct {
	tally   *tally.Tally
	row     []int64
	longest int64
}

func (e Election) count(delays *latency.Matrix, gone int) (*count, error) {
	electorate, err := e.newElectorate(delays, gone)
	if err != nil {
		return nil, err
	}
	c := &count{electorate: electorate, preference: e.Preference, standings: make([]Standing, len(electorate.candidates))}
	newClerk := func() *clerk {
		return &clerk{tally: tally.New(len(electorate.candidates)), row: make([]int64, 0, 2*delays.Len())}
	}
	clerks := spread.Rows(delays.Len(), newClerk, c.visit)
	for _, other := range clerks[1:] {
		clerks[0].tally.Add(other.tally)
		clerks[0].longest = max(clerks[0].longest, other.longest)
	}
	if longest := clerks[0].longest; longest > math.MaxInt64/(c.voters+1) {
		return nil, fmt.Errorf("round trips of up to %v are too long to add up for %d voters; check the unit, or count fewer clients",
			time.Duration(longest), c.voters)
	}
	c.tally = clerks[0].tally
	c.compareCosts()
	return c, nil
}

// visit casts the ballots of one site, and measures it if it stands.
func (c *count) visit(clerk *clerk, site int) {
	trips := c.delays.RoundTrips(clerk.row, site)
	preferred := trips[len(trips):]
	if c.preference == RoundTrip {
		preferred = append(preferred, trips...)
	} else {
		preferred = c.delays.OneWays(preferred, site)
	}
	ballot := c.ballotOf(preferred)
	if site != c.gone {
		clerk.tally.Cast(ballot, c.places[site], 1)
	}
	if clients := c.clients[site]; clients > 0 {
		clerk.tally.Cast(ballot, tally.Outsider, clients)
	}
	if place := c.places[site]; place != tally.Outsider {
		clerk.longest = max(clerk.longest, slices.Max(trips))
		c.standings[place] = c.measure(site, trips)
	}
}

// ballotOf keeps, in place, the delays to candidates.
func (r *electorate) ballotOf(delays []int64) []int64 {
	for place, site := range r.candidates {
		delays[place] = delays[site]
	}
	return delays[:len(r.candidates)]
}

// measure spoils trips, which are the candidate's round trips to every site.
func (c *count) measure(site int, trips []int64) Standing {
	var cost int64
	for other, trip := range trips {
		cost += trip * (1 + c.clients[other])
	}
	if c.gone != nobody {
		cost -= trips[c.gone]
		trips = slices.Delete(trips, c.gone, c.gone+1)
	}
	return Standing{
		Name:            c.delays.Name(site),
		Site:            site,
		Cost:            time.Duration(cost),
		MeanRoundTrip:   time.Duration(cost / max(c.voters-1, 1)),
		QuorumRoundTrip: time.Duration(tally.Nth(trips, c.quorum)),
	}
}

func (c *count) compareCosts() {
	best, worst := c.standings[0].Cost, c.standings[0].Cost
	for _, s := range c.standings {
		best, worst = min(best, s.Cost), max(worst, s.Cost)
	}
	for i, s := range c.standings {
		c.standings[i].RelativeError = tally.RelativeError(s.Cost, best, worst)
	}
}
