package caucus

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/election"
	"github.com/caucus/caucus/internal/election/schedule"
)

// placement is the scheduler's view of a status's election. Its zero value has no candidates.
type placement struct {
	schedule.Description
	ranks map[election.SessionID]int // indexes into Candidates
}

// place fills in why the leader leads, who follows it, and the targets' ballots.
func (r *report) place(members []election.Member) placement {
	if r.focus == nil {
		r.Why = r.whyNoElection()
		return placement{}
	}
	in := schedule.Input{Wall: time.Now(), Table: r.Table, Silent: func(id election.SessionID) bool { return !r.alive(r.Table.Sessions[id]) }}
	for _, member := range members {
		if !member.Joining {
			in.Members = append(in.Members, member.Name)
		}
	}
	p := placement{*schedule.Describe(in, r.Election), map[election.SessionID]int{}}
	for i, c := range p.Candidates {
		p.ranks[c.Session] = i
	}
	r.Why, r.Rule = p.Why, p.Rule
	if holder := r.Table.Holder(&r.focus.Shards[0]); r.Shards == 1 && r.Leader == "" && holder != nil && !r.alive(holder) {
		r.Why = fmt.Sprintf("No leader: %s is out of reach, and no other candidate has taken over yet.", holder.Name)
	}
	if r.Shards == 1 {
		r.Succession = p.succession(r.focus.Shards[0].Queue)
	}
	for _, ballot := range p.Ballots {
		if p.Near {
			target := TargetStatus{Address: ballot.Voter, Weight: ballot.Weight}
			target.Ballot, target.BallotRTT = choices(ballot)
			r.Targets = append(r.Targets, target)
		}
	}
	return p
}

func (r *report) whyNoElection() string {
	switch count := len(r.Table.Elections); {
	case r.named:
		return fmt.Sprintf("No leader: election %s has no candidates.", r.Election)
	case count == 1:
		return "The cluster has 1 election, and nobody stands in the default one."
	case count > 1:
		return fmt.Sprintf("The cluster has %d elections, and nobody stands in the default one.", count)
	}
	return "No leader: no node is a candidate, because each only votes or has no work to run."
}

// succession lists the fit candidates other than the holder: those in its queue, then the rest by rank.
func (p placement) succession(queue []election.Claim) []string {
	turn := func(c schedule.Candidate) uint { // not in the queue comes last
		return uint(slices.IndexFunc(queue, func(claim election.Claim) bool { return claim.Session == c.Session && !claim.Asked }))
	}
	waiting := slices.DeleteFunc(slices.Clone(p.Candidates), func(c schedule.Candidate) bool { return c.Unfit != "" || c.Holds > 0 })
	slices.SortStableFunc(waiting, func(a, b schedule.Candidate) int { return cmp.Compare(turn(a), turn(b)) })
	names := []string{}
	for _, c := range waiting[:min(len(waiting), maxListedChoices)] {
		names = append(names, c.Name)
	}
	return names
}

// rank returns a session's place among the candidates. Any other session, and nil, comes after them.
func (p placement) rank(s *election.Session) int {
	if s != nil {
		if rank, ok := p.ranks[s.ID]; ok {
			return rank
		}
	}
	return len(p.Candidates)
}

// annotate adds a node's figures as a candidate, and its ballot as a voter.
func (p placement) annotate(node *NodeStatus, s *election.Session) {
	if rank := p.rank(s); rank < len(p.Candidates) {
		c := p.Candidates[rank]
		node.Score = c.Score
		if c.MeanRTT != nil {
			node.MeanRTT = millis(*c.MeanRTT)
		}
		if c.QuorumRTT != nil {
			node.QuorumRTT = millis(*c.QuorumRTT)
		}
	}
	own := func(b schedule.Ballot) bool { return b.Voter == node.Name && !b.Clients }
	if i := slices.IndexFunc(p.Ballots, own); i >= 0 && !node.Client {
		node.Ballot, node.BallotRTT = choices(p.Ballots[i])
	}
}

func choices(ballot schedule.Ballot) (names []string, trips []Millis) {
	for _, choice := range ballot.Choices {
		names, trips = append(names, choice.Name), append(trips, millis(max(0, choice.RoundTrip)))
	}
	return names, trips
}
