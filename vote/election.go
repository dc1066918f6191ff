// Package vote chooses a leader among a network's sites: each ranks the others by delay, and a rule
// turns the ballots into an order. The result depends on names and delays alone, never on their order.
package vote

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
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
	merit := make([]int64, count.delays.Len())
	for i := range standings {
		s := &standings[i]
		s.Priority = e.Priorities[s.Name]
		switch e.Rule {
		case Borda, Plurality, PluApp:
			merit[s.Site], s.Score = e.Rule.total(count.tally, i)
		case Random:
			merit[s.Site] = draw(e.Seed, s.Name)
		case Quorum:
			merit[s.Site] = -int64(s.QuorumRoundTrip)
		case LowestID, Mean:
		}
	}
	slices.SortFunc(standings, func(a, b Standing) int {
		order := cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(merit[b.Site], merit[a.Site]))
		if order == 0 && e.Rule != LowestID {
			order = cmp.Compare(a.Cost, b.Cost)
		}
		if order == 0 {
			order = latency.CompareNames(a.Name, b.Name)
		}
		return order
	})
	return standings
}

// draw is a candidate's lot. It hangs on the name, so that every node draws the same order.
func draw(seed uint64, name string) int64 {
	sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, seed), name...))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}
