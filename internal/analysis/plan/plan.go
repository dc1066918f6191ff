// Package plan works out who should lead a network before anything is deployed on it.
package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/vote"
)

// Plan is an election's result, with what is needed to judge it.
type Plan struct {
	Election vote.Election
	// Network holds what was measured, and Delays the round trips between members.
	Network *delay.Network
	Delays  *delay.Matrix
	// Ranking has every candidate, the leader first.
	Ranking    []vote.Standing
	Succession []vote.Standing
	// Dissent has the other rules that would choose another leader.
	Dissent []Dissent
	// RandomRoundTrip is the mean round trip to expect of a candidate drawn at random.
	RandomRoundTrip time.Duration
}

// Dissent is the leader that another rule would choose.
type Dissent struct {
	Rule   vote.Rule
	Winner vote.Standing
}

// Leader returns the winner.
func (p *Plan) Leader() vote.Standing { return p.Ranking[0] }

// Make holds the election among the named members, or among all sites if there are none. Names may be
// spelt as a person would.
func Make(network *delay.Network, members []string, election vote.Election) (*Plan, error) {
	members, election = respell(network, members), respellElection(network, election)
	delays, err := between(network, members)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Concat(election.Witnesses, slices.Sorted(maps.Keys(election.Priorities)), slices.Sorted(maps.Keys(election.Clients))) {
		_, exists := network.Index(name)
		if _, member := delays.Index(name); exists && !member {
			return nil, fmt.Errorf("%q is not a member; add it to --only", name)
		}
	}
	rankings, err := election.RankByEveryRule(delays)
	if err != nil {
		return nil, err
	}
	p := &Plan{Election: election, Network: network, Delays: delays, Ranking: rankings[election.Rule]}
	for _, rule := range vote.Rules() {
		if winner := rankings[rule][0]; rule != vote.Random && winner.Site != p.Leader().Site {
			p.Dissent = append(p.Dissent, Dissent{rule, winner})
		}
	}
	for _, candidate := range p.Ranking {
		p.RandomRoundTrip += candidate.MeanRoundTrip
	}
	p.RandomRoundTrip /= time.Duration(len(p.Ranking))
	p.Succession, err = election.Succession(delays, p.Leader().Name)
	return p, err
}

// between returns the members' delays. Their traffic may pass through other sites, and sites that it
// cannot reach do not matter.
func between(network *delay.Network, members []string) (*delay.Matrix, error) {
	if len(members) == 0 {
		delays, err := network.Complete()
		if _, split := errors.AsType[*delay.SplitError](err); split {
			err = fmt.Errorf("%w with --only", err)
		}
		return delays, err
	}
	direct, err := network.Only(members)
	if err != nil {
		return nil, err
	}
	if _, missing := direct.Pairs(); missing == 0 && network.Kind() == delay.Pings {
		return direct.Complete()
	}
	isMember := func(name string) bool { _, found := direct.Index(name); return found }
	pieces := slices.DeleteFunc(network.Pieces(), func(piece []string) bool { return !slices.ContainsFunc(piece, isMember) })
	if len(pieces) > 1 {
		return nil, &delay.SplitError{Pieces: pieces}
	}
	if len(pieces[0]) < network.Len() {
		if network, err = network.Only(pieces[0]); err != nil {
			return nil, err
		}
	}
	delays, err := network.Complete()
	if err != nil {
		return nil, err
	}
	return delays.Only(members)
}

func respellElection(network *delay.Network, election vote.Election) vote.Election {
	election.Witnesses = respell(network, election.Witnesses)
	for _, counts := range []*map[string]int{&election.Priorities, &election.Clients} {
		respelt := map[string]int{}
		for _, name := range slices.Sorted(maps.Keys(*counts)) {
			respelt[spelling(network, name)] = (*counts)[name]
		}
		*counts = respelt
	}
	return election
}

func respell(network *delay.Network, names []string) (respelt []string) {
	for _, name := range names {
		respelt = append(respelt, spelling(network, name))
	}
	return respelt
}

// spelling leaves an unknown name as it is, for whoever refuses it to quote.
func spelling(network *delay.Network, name string) string {
	if site, found := network.Lookup(name); found {
		return network.Name(site)
	}
	return name
}
