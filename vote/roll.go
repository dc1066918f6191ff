package vote

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/caucus/caucus/delay"
)

// MaxClients is the most clients that an election takes, over all sites.
const MaxClients = 10_000_000

const nobody = -1

// roll says, by site number, who votes and who stands.
type roll struct {
	delays     *delay.Matrix
	candidates []int
	clients    []int64
	// gone is the member that takes no part, or nobody.
	gone   int
	voters int64
	// quorum is how many other members a leader must hear from.
	quorum int
}

func (e Election) enrol(delays *delay.Matrix, gone int) (*roll, error) {
	if e.Rule > Quorum || e.Preference > OneWay {
		return nil, fmt.Errorf("no such election: rule %s, preference %s", e.Rule, e.Preference)
	}
	size, present := delays.Len(), delays.Len()
	barred := make([]bool, size)
	if gone != nobody {
		barred[gone] = true
		present--
	}
	r := &roll{delays: delays, clients: make([]int64, size), gone: gone, voters: int64(present)}
	r.quorum = min((size+max(e.Absent, 0))/2, present-1)
	for _, name := range e.Witnesses {
		site, err := find(delays, "witness", name)
		if err != nil {
			return nil, err
		}
		barred[site] = true
	}
	for _, name := range slices.Sorted(maps.Keys(e.Priorities)) {
		if _, err := find(delays, "priority for", name); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.Clients)) {
		site, err := find(delays, "clients at", name)
		if err != nil {
			return nil, err
		}
		count := int64(e.Clients[name])
		if count < 0 || count > MaxClients-(r.voters-int64(present)) {
			return nil, fmt.Errorf("%d clients at %q: give 0 or more, and at most %d over all sites", count, name, MaxClients)
		}
		r.clients[site] = count
		r.voters += count
	}
	for site := range size {
		if !barred[site] {
			r.candidates = append(r.candidates, site)
		}
	}
	if len(r.candidates) == 0 {
		return nil, ErrNoCandidate
	}
	return r, nil
}

func find(delays *delay.Matrix, role, name string) (int, error) {
	site, found := delays.Index(name)
	if !found {
		return 0, fmt.Errorf("%s %q: no site has that name", role, name)
	}
	return site, nil
}

// measure returns each candidate's round trips.
func (r *roll) measure() []Standing {
	standings := make([]Standing, len(r.candidates))
	var trips []time.Duration
	for i, candidate := range r.candidates {
		s := Standing{Name: r.delays.Name(candidate), Site: candidate}
		trips = trips[:0]
		for site, clients := range r.clients {
			trip := r.delays.RoundTrip(candidate, site)
			s.Cost += trip * time.Duration(clients)
			if site != r.gone {
				s.Cost += trip
				trips = append(trips, trip)
			}
		}
		slices.Sort(trips)
		s.QuorumRoundTrip = trips[r.quorum]
		s.MeanRoundTrip = s.Cost / time.Duration(max(r.voters-1, 1))
		standings[i] = s
	}
	best, worst := standings[0].Cost, standings[0].Cost
	for _, s := range standings {
		best, worst = min(best, s.Cost), max(worst, s.Cost)
	}
	for i := range standings {
		standings[i].RelativeError = RelativeError(standings[i].Cost, best, worst)
	}
	return standings
}

func pointOf(rule Rule) int64 {
	if rule == Borda {
		return 2
	}
	return 80313433200
}

// count totals every ballot.
func (r *roll) count(rule Rule, preference Preference) []int64 {
	points := make([]int64, len(r.candidates))
	for site, clients := range r.clients {
		if site != r.gone {
			r.cast(points, rule, preference, site, site, 1)
		}
		if clients > 0 {
			r.cast(points, rule, preference, site, nobody, clients)
		}
	}
	return points
}

func (r *roll) cast(points []int64, rule Rule, preference Preference, site, self int, weight int64) {
	prefer := r.delays.RoundTrip
	if preference == OneWay {
		prefer = r.delays.OneWay
	}
	var ballot []time.Duration
	var sum time.Duration
	for _, candidate := range r.candidates {
		if candidate != self {
			ballot = append(ballot, prefer(site, candidate))
			sum += prefer(site, candidate)
		}
	}
	slices.Sort(ballot)
	for i, candidate := range r.candidates {
		if candidate == self {
			continue
		}
		own := prefer(site, candidate)
		first, _ := slices.BinarySearch(ballot, own)
		end, _ := slices.BinarySearch(ballot, own+1)
		if rule == Borda {
			points[i] += weight * int64(2*(len(ballot)-end)+end-first-1)
			continue
		}
		if first == 0 {
			points[i] += weight * (pointOf(rule) / int64(end))
		}
		if rule == PluApp && own <= sum/time.Duration(len(ballot)) {
			points[i] += weight * pointOf(rule)
		}
	}
}
