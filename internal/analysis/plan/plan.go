// Package plan works out who should lead a network before anything is deployed on it.
package plan

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/vote"
)

// Request says which election to hold. Names may be spelt as a person would.
type Request struct {
	Election vote.Election
	// Only names the members. By default they are all the sites but those of Near and Clients.
	Only []string
	// Near names the places that vote in place of the members. By default they are the Clients.
	Near []Target
	// Clients names the rows of a table of clients by candidates, in which a blank is no path's to fill.
	Clients []string
	// Progress is told of each step, and returns what is to be told the share of it that is done.
	Progress func(step string) func(share float64)
}

// Plan is an election's result, with what is needed to judge it.
type Plan struct {
	Election vote.Election
	Near     []Target
	// Lost names the places of Near that no candidate reaches. They count in no mean.
	Lost []string
	// Network holds what was measured.
	Network *delay.Network
	// Members lists the candidates as they rank, then any witnesses. Voters is the same, or else the sites of Near.
	Members, Voters []Site
	// Ranking has every candidate, the leader first.
	Ranking    []Candidate
	Succession []Candidate
	// Dissent has the other rules that would choose another leader.
	Dissent []Dissent
	// RandomRoundTrip is the mean round trip to expect of a candidate drawn at random from those that have one.
	RandomRoundTrip time.Duration

	// roundTrips returns a voter's round trip to each member by its number, or a negative one for none.
	roundTrips func(voter Site) []int64
}

// Candidate is how one member fared.
type Candidate struct {
	vote.Standing
	// Unreached counts the voters that have no round trip to it. Its mean is a true figure only if there are none.
	Unreached int
	// NoQuorum says that a majority has none, so that its quorum round trip is no true figure either.
	NoQuorum bool
}

// Site is a member or a voter.
type Site struct {
	Name string
	// number is its place among the members or the voters, and inNetwork that among all sites.
	number, inNetwork int
}

// Dissent is the leader that another rule would choose.
type Dissent struct {
	Rule   vote.Rule
	Winner Candidate
}

// RoundTrip is the time between a voter and a member.
type RoundTrip struct {
	Time time.Duration
	// Inferred says that it is a path's through other sites, and not the file's own figure.
	Inferred bool
}

// Leader returns the winner.
func (p *Plan) Leader() Candidate { return p.Ranking[0] }

// RoundTrips yields the place in Members of each other site that a voter reaches, and the round trip to it.
func (p *Plan) RoundTrips(voter Site) iter.Seq2[int, RoundTrip] {
	return func(yield func(int, RoundTrip) bool) {
		trips := p.roundTrips(voter)
		for i, member := range p.Members {
			trip := time.Duration(trips[member.number])
			if trip < 0 || member.inNetwork == voter.inNetwork && len(p.Near) == 0 {
				continue
			}
			out, direct := p.Network.Figure(voter.inNetwork, member.inNetwork)
			if direct && p.Network.Kind() == delay.Links {
				back, _ := p.Network.Figure(member.inNetwork, voter.inNetwork)
				direct = out+back == trip
			}
			if !yield(i, RoundTrip{trip, !direct && member.inNetwork != voter.inNetwork}) {
				return
			}
		}
	}
}

// Make holds the election.
func Make(network *delay.Network, request Request) (*Plan, error) {
	if request.Progress == nil {
		request.Progress = func(string) func(float64) { return nil }
	}
	request = request.respelt(network)
	p := &Plan{Election: request.Election, Near: request.Near, Network: network}
	members := request.members(network)
	if err := p.checkRoles(members); err != nil {
		return nil, err
	}
	elect := p.electAmongMembers
	if len(p.Near) > 0 {
		elect = p.electNear
	}
	rankings, err := elect(members, request)
	if _, split := errors.AsType[*delay.SplitError](err); split && len(request.Only) == 0 {
		return nil, fmt.Errorf("%w with --only", err)
	} else if err != nil {
		return nil, err
	}
	p.Ranking = rankings[p.Election.Rule]
	for _, rule := range vote.Rules() {
		if winner := rankings[rule][0]; rule != vote.Random && winner.Site != p.Leader().Site {
			p.Dissent = append(p.Dissent, Dissent{rule, winner})
		}
	}
	var reached time.Duration
	for i, candidate := range p.Ranking {
		if p.Members = slices.Insert(p.Members, i, p.site(candidate.Name, candidate.Site)); candidate.Unreached == 0 {
			p.RandomRoundTrip, reached = p.RandomRoundTrip+candidate.MeanRoundTrip, reached+1
		}
	}
	if p.RandomRoundTrip /= max(reached, 1); len(p.Near) == 0 {
		p.Voters = p.Members
	}
	return p, nil
}

func (p *Plan) site(name string, number int) Site {
	inNetwork, _ := p.Network.Index(name)
	return Site{name, number, inNetwork}
}

func (p *Plan) checkRoles(members []string) error {
	election := p.Election
	for _, name := range slices.Concat(election.Witnesses, slices.Sorted(maps.Keys(election.Priorities)), slices.Sorted(maps.Keys(election.Clients))) {
		if _, exists := p.Network.Index(name); !exists {
			return unknownSite(p.Network, name)
		} else if !slices.Contains(members, name) {
			return fmt.Errorf("%q is not a member; add it to --only", name)
		}
	}
	return nil
}

// unknownSite borrows the network's own error, which lists the names that it does have.
func unknownSite(network *delay.Network, name string) error {
	_, err := network.Only([]string{name})
	return err
}

// electAmongMembers ranks the candidates by every rule, and finds the succession and the witnesses.
func (p *Plan) electAmongMembers(members []string, request Request) (map[vote.Rule][]Candidate, error) {
	delays, err := p.Network.CompleteAmong(members, request.Progress("Finding paths"))
	if err != nil {
		return nil, err
	}
	request.Progress("Counting ballots")
	standings, err := p.Election.RankByEveryRule(delays)
	if err != nil {
		return nil, err
	}
	rankings := map[vote.Rule][]Candidate{}
	for rule, ranking := range standings {
		rankings[rule] = candidatesOf(ranking)
	}
	for _, name := range p.Election.Witnesses {
		number, _ := delays.Index(name)
		p.Members = append(p.Members, p.site(name, number))
	}
	p.roundTrips = func(voter Site) []int64 { return delays.RoundTrips(nil, voter.number) }
	successors, err := p.Election.Succession(delays, rankings[p.Election.Rule][0].Name)
	p.Succession = candidatesOf(successors)
	return rankings, err
}

func candidatesOf(standings []vote.Standing) []Candidate {
	candidates := make([]Candidate, len(standings))
	for i, standing := range standings {
		candidates[i].Standing = standing
	}
	return candidates
}
