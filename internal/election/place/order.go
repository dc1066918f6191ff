package place

import (
	"cmp"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
	"github.com/caucus/caucus/vote"
)

// unmeasured stands in for a round trip that has no figure yet, and ranks below any that has.
const unmeasured = 10 * time.Second

// Candidate is how one member that may lead fares.
type Candidate struct {
	Name string
	Profile
	Pinned bool
	Direct int // how many members reach it without a relay

	Score              *float64 // nil under a rule that has no ballots
	MeanRTT, QuorumRTT time.Duration
	// Figure is the round trip that the rule tries to keep low, or 0 if it ignores them.
	Figure time.Duration
}

// NewCandidate describes a standing under a rule.
func NewCandidate(standing vote.Standing, rule vote.Rule) Candidate {
	c := Candidate{Name: standing.Name, MeanRTT: standing.MeanRoundTrip, QuorumRTT: standing.QuorumRoundTrip}
	c.Priority = int32(standing.Priority)
	if rule.HasBallots() {
		c.Score = &standing.Score
	}
	if rule == vote.Quorum {
		c.Figure = c.QuorumRTT
	} else if rule.HasBallots() || rule == vote.Mean {
		c.Figure = c.MeanRTT
	}
	return c
}

// Outranks reports whether c comes before other whatever their round trips.
func (c Candidate) Outranks(other Candidate) bool {
	return c.Pinned || !other.Pinned && c.Priority > other.Priority
}

// Names lists the candidates' names, in order.
func Names(order []Candidate) []string {
	names := make([]string, len(order))
	for i, c := range order {
		names[i] = c.Name
	}
	return names
}

// Index returns the named candidate's place in an order, or -1.
func Index(order []Candidate, name string) int {
	return slices.IndexFunc(order, func(c Candidate) bool { return c.Name == name })
}

// Order returns the members that may lead, best first: by pin, priority, direct links, then the rule.
func (s Survey) Order() []Candidate {
	election, delays := s.election()
	if delays == nil {
		return nil
	}
	standings, _ := election.Rank(delays) // it fails only for want of a candidate
	return s.arrange(standings, "")
}

// Succession returns the order as it would be once the leader had died.
func (s Survey) Succession(leader string) []Candidate {
	election, delays := s.election()
	if delays == nil {
		return nil
	}
	standings, _ := election.Succession(delays, leader) // as in Order
	return s.arrange(standings, leader)
}

// Ballots returns how each reachable member ranks the other candidates, favourite first.
func (s Survey) Ballots() map[string][]string {
	election, delays := s.election()
	if delays == nil {
		return nil
	}
	ballots := map[string][]string{}
	for _, voter := range delays.Names() {
		choices, _ := election.Ballot(delays, voter) // as in Order
		for _, choice := range choices {
			ballots[voter] = append(ballots[voter], choice.Name)
		}
	}
	return ballots
}

// election returns the vote among the reachable members, and nil delays if there are none.
func (s Survey) election() (vote.Election, *latency.Matrix) {
	election := vote.Election{Rule: s.Rule, Seed: s.Seed, Clients: map[string]int{}}
	var names []string
	for _, member := range s.Members {
		if !member.Reachable {
			election.Absent++
			continue
		}
		names = append(names, member.Name)
		if !member.Eligible() {
			election.Witnesses = append(election.Witnesses, member.Name)
		}
		if member.Clients > 0 {
			election.Clients[member.Name] = min(int(member.Clients), MaxClients)
		}
	}
	network, err := latency.NewNetwork(latency.Pings, names)
	if err != nil {
		return election, nil
	}
	for i, from := range names {
		for j, to := range names {
			if i != j {
				network.Set(i, j, s.roundTrip(from, to))
			}
		}
	}
	delays, _ := network.Complete() // every pair has a figure
	return election, delays
}

func (s Survey) roundTrip(from, to string) time.Duration {
	if rtt := s.directRTT(from, to); rtt > 0 {
		return rtt
	}
	if _, rtt, ok := s.Path(from, to); ok {
		return rtt
	}
	return unmeasured
}

func (s Survey) directRTT(from, to string) time.Duration {
	if i, j := s.index(from), s.index(to); i >= 0 && j >= 0 {
		return s.View.RTT[i][j]
	}
	return 0
}

func (s Survey) arrange(standings []vote.Standing, without string) []Candidate {
	order := make([]Candidate, len(standings))
	for i, standing := range standings {
		c := NewCandidate(standing, s.Rule)
		c.Profile, c.Pinned = s.Member(c.Name).Profile, c.Name == s.Pin
		for _, member := range s.Members {
			if member.Reachable && member.Name != without && s.directRTT(member.Name, c.Name) > 0 {
				c.Direct++
			}
		}
		order[i] = c
	}
	slices.SortStableFunc(order, func(a, b Candidate) int {
		switch {
		case a.Outranks(b):
			return -1
		case b.Outranks(a):
			return 1
		}
		return cmp.Compare(b.Direct, a.Direct)
	})
	return order
}
