package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/analysis/tally"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/vote"
)

// Target is a place that the leader should be near.
type Target struct {
	Name   string  `json:"name"`
	Weight float64 `json:"weight"`
}

// electNear is electAmongMembers with the targets as the voters. The placement of live clusters holds the election.
func (p *Plan) electNear(members []string, request Request) (map[vote.Rule][]Candidate, error) {
	matrix, err := p.enter(members)
	if err != nil {
		return nil, err
	}
	if matrix.Voters, err = p.measureTargets(matrix.Entrants, request); err != nil {
		return nil, err
	}
	request.Progress("Counting ballots")
	rankings := map[vote.Rule][]Candidate{}
	for _, matrix.Rule = range vote.Rules() {
		rankings[matrix.Rule] = rank(matrix)
	}
	p.roundTrips = func(voter Site) (trips []int64) {
		for _, trip := range matrix.Voters[voter.number].RoundTrips {
			trips = append(trips, int64(trip))
		}
		return trips
	}
	leader := rankings[p.Election.Rule][0].Site
	without := &place.Matrix{Rule: p.Election.Rule, Seed: matrix.Seed, Entrants: slices.Delete(slices.Clone(matrix.Entrants), leader, leader+1)}
	for _, voter := range matrix.Voters {
		voter.RoundTrips = slices.Delete(slices.Clone(voter.RoundTrips), leader, leader+1)
		without.Voters = append(without.Voters, voter)
	}
	p.Succession = rank(without)
	return rankings, nil
}

// enter returns a matrix with its candidates, and no voters yet.
func (p *Plan) enter(members []string) (*place.Matrix, error) {
	matrix := &place.Matrix{Seed: p.Election.Seed}
	seen := map[string]bool{}
	for _, name := range members {
		priority := p.Election.Priorities[name]
		switch _, exists := p.Network.Index(name); {
		case !exists:
			return nil, unknownSite(p.Network, name)
		case seen[name]:
			return nil, fmt.Errorf("site %q is named twice", name)
		case priority < math.MinInt32 || priority > math.MaxInt32:
			return nil, fmt.Errorf("the priority of %q must be from %d to %d", name, math.MinInt32, math.MaxInt32)
		case !slices.Contains(p.Election.Witnesses, name):
			matrix.Entrants = append(matrix.Entrants, place.Entrant{Name: name, Priority: int32(priority)})
		}
		seen[name] = true
	}
	if len(matrix.Entrants) == 0 {
		return nil, vote.ErrNoCandidate
	}
	return matrix, nil
}

func (p *Plan) measureTargets(entrants []place.Entrant, request Request) ([]place.Voter, error) {
	var names []string
	for i, target := range p.Near {
		if _, exists := p.Network.Index(target.Name); !exists {
			return nil, fmt.Errorf("--near: %w", unknownSite(p.Network, target.Name))
		} else if slices.Contains(names, target.Name) {
			return nil, fmt.Errorf("--near names %q twice; give it once, with a weight", target.Name)
		}
		names, p.Voters = append(names, target.Name), append(p.Voters, p.site(target.Name, i))
	}
	for _, entrant := range entrants {
		names = append(names, entrant.Name)
	}
	roundTrip := p.directRoundTrip
	if len(request.Clients) == 0 {
		delays, err := p.Network.CompleteAmong(slices.Compact(slices.Sorted(slices.Values(names))), request.Progress("Finding paths"))
		if err != nil {
			return nil, err
		}
		roundTrip = func(from, to string) time.Duration {
			a, _ := delays.Index(from)
			b, _ := delays.Index(to)
			return delays.RoundTrip(a, b)
		}
	}
	voters, reached := make([]place.Voter, len(p.Near)), false
	for i, target := range p.Near {
		voters[i] = place.Voter{Name: target.Name, Weight: target.Weight, Self: place.NoCandidate}
		for _, entrant := range entrants {
			voters[i].RoundTrips = append(voters[i].RoundTrips, roundTrip(target.Name, entrant.Name))
		}
		if slices.Max(voters[i].RoundTrips) == place.Unreachable {
			p.Lost = append(p.Lost, target.Name)
		} else {
			reached = true
		}
	}
	if !reached {
		return nil, errors.New("no candidate has a figure to any of the places that it should be near; check --near and --only")
	}
	return voters, nil
}

func (p *Plan) directRoundTrip(from, to string) time.Duration {
	a, _ := p.Network.Index(from)
	b, _ := p.Network.Index(to)
	out, measured := p.Network.Figure(a, b)
	back, _ := p.Network.Figure(b, a)
	switch {
	case !measured && a != b:
		return place.Unreachable
	case p.Network.Kind() == delay.Links:
		return out + back
	}
	return (out + back) / 2
}

func rank(matrix *place.Matrix) (candidates []Candidate) {
	results := matrix.Rank()
	best, worst := time.Duration(math.MaxInt64), time.Duration(0)
	for _, result := range results {
		if result.Unreached == 0 {
			best, worst = min(best, result.MeanRTT), max(worst, result.MeanRTT)
		}
	}
	for _, r := range results {
		candidates = append(candidates, Candidate{vote.Standing{
			Name: r.Name, Site: r.Index, Priority: int(r.Priority), Score: r.Score,
			MeanRoundTrip: r.MeanRTT, QuorumRoundTrip: r.QuorumRTT, RelativeError: tally.RelativeError(r.MeanRTT, best, worst),
		}, r.Unreached, !r.HasQuorum})
	}
	return candidates
}
