// Package vote chooses a leader among a network's sites: each ranks the others by delay, and a rule
// turns the ballots into an order. The result depends on names and delays alone, never on their order.
package vote

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
	"github.com/caucus/caucus/internal/analysis/tally"
)

// ErrNoCandidate means that every site is a witness.
var ErrNoCandidate = errors.New("every site is a witness, so none can lead")

// Election holds the terms of a vote. Its zero value is round-trip Borda with every site a candidate.
// A name that is not in the matrix is an error.
type Election struct {
	Rule       Rule
	Preference Preference
	// Witnesses vote but are no candidates.
	Witnesses []string
	// Clients adds voters at a site. They rank every candidate, the local one at no delay.
	Clients map[string]int
	// Priorities outrank the rule: the higher wins, and the default is 0. They change no ballot.
	Priorities map[string]int
	// Seed fixes the draw of [Random].
	Seed uint64
	// Absent counts members that are not in the matrix, such as dead ones. They still raise the quorum.
	Absent int
}

// Standing is how one candidate fared.
type Standing struct {
	Name string
	// Site is the candidate's number in the matrix.
	Site     int
	Priority int
	// Score is the total over all ballots, and 0 under a rule that has none.
	Score float64
	// Cost is the sum of every voter's round trip to the candidate.
	Cost time.Duration
	// MeanRoundTrip is the cost over the number of other voters, and 0 if there are none.
	MeanRoundTrip time.Duration
	// QuorumRoundTrip is how long the candidate takes to hear from a majority of the members, or from
	// all that are present if they are fewer.
	QuorumRoundTrip time.Duration
	// RelativeError places the cost between the best candidate's, 0, and the worst one's, 100.
	RelativeError float64
}

// Rank holds the election and returns the candidates, the winner first. They are ordered by priority,
// then by the rule, then by cost, then by name.
func (e Election) Rank(delays *latency.Matrix) ([]Standing, error) {
	count, err := e.count(delays, nobody)
	if err != nil {
		return nil, err
	}
	return e.rank(count), nil
}

// RankByEveryRule returns what [Election.Rank] would under each rule, for the price of one election.
func (e Election) RankByEveryRule(delays *latency.Matrix) (map[Rule][]Standing, error) {
	count, err := e.count(delays, nobody)
	if err != nil {
		return nil, err
	}
	rankings := make(map[Rule][]Standing)
	for _, e.Rule = range Rules() {
		rankings[e.Rule] = e.rank(count)
	}
	return rankings, nil
}

// Succession returns the order in which candidates take over from leader: the election held without its
// ballot or its candidacy. Its site's clients still vote, and a quorum is as large as before.
// It is empty if there is no other candidate.
func (e Election) Succession(delays *latency.Matrix, leader string) ([]Standing, error) {
	gone, err := find(delays, "leader", leader)
	if err != nil {
		return nil, err
	}
	count, err := e.count(delays, gone)
	if errors.Is(err, ErrNoCandidate) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return e.rank(count), nil
}

func (e Election) rank(count *count) []Standing {
	standings := slices.Clone(count.standings)
	rule, keys := tally.Rule(e.Rule), make([]tally.Key, count.delays.Len())
	for i := range standings {
		s := &standings[i]
		total, points := count.tally.Total(rule, i)
		s.Priority, s.Score = e.Priorities[s.Name], points
		keys[s.Site] = rule.Key(s.Name, total, s.Cost, s.QuorumRoundTrip, e.Seed)
	}
	slices.SortFunc(standings, func(a, b Standing) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), keys[a.Site].Compare(keys[b.Site]))
	})
	return standings
}
