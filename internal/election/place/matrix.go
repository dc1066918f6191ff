package place

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/analysis/tally"
	"github.com/caucus/caucus/vote"
)

const (
	// Unreachable marks a round trip that has no figure. The candidate comes last on that ballot.
	Unreachable time.Duration = -1
	// NoCandidate is the Self of a voter that is not one of the candidates.
	NoCandidate = tally.Outsider
	// MaxClients is the most clients that one member may declare.
	MaxClients = 100_000

	// In sums, a missing figure counts as this much, or as more than the voter's longest figure.
	unreachableCost = 10 * time.Second
	// Ballots are counted in whole numbers, so fractional weights are scaled up to about this total.
	scaledWeight = 1_000_000
)

// Matrix is all that placement goes by: each voter's round trip to each candidate.
type Matrix struct {
	Rule     vote.Rule
	Seed     uint64 // fixes the draw of the random rule
	Voters   []Voter
	Entrants []Entrant
	// Absent is the weight of voters that are left out, such as dead members. They still raise the quorum.
	Absent float64
}

// Voter is a member, a member's clients, or an address that the leader should be near.
type Voter struct {
	Name   string
	Weight float64 // above 0
	// Self is the index of the candidate that the voter is, which it leaves off its ballot, or NoCandidate.
	Self int
	// Clients have no part in a quorum.
	Clients    bool
	RoundTrips []time.Duration // to each candidate
}

// ClientsBeside returns so many clients at a member's site. They rank every candidate, the member included.
func (v Voter) ClientsBeside(count int) Voter {
	return Voter{Name: v.Name, Weight: float64(count), Self: NoCandidate, Clients: true, RoundTrips: v.RoundTrips}
}

// Entrant is a candidate, as it enters the vote.
type Entrant struct {
	ID       uint64 // tells apart candidates that share a name
	Name     string
	Pinned   bool
	Demoted  bool // its work keeps failing
	Sticky   bool // as leader, it does not move for latency alone
	Priority int32
	Indirect int // how many members have no direct link to it
}

// Result is how one candidate fared.
type Result struct {
	Entrant
	Index int     // among the matrix's candidates
	Score float64 // 0 under a rule that has no ballots

	// MeanRTT is over the other voters, by weight, less those that reach no candidate. It is a true
	// figure only if Unreached is 0, and otherwise serves to order the candidates.
	MeanRTT   time.Duration
	Unreached int // how many of those voters have no figure for it
	// QuorumRTT is how long it takes to hear from a majority of the voters. It is a true figure only
	// if HasQuorum.
	QuorumRTT time.Duration
	HasQuorum bool
	// Figure is the round trip that the rule tries to keep low, or 0 if it ignores them.
	Figure time.Duration

	key tally.Key
}

// Rank returns the candidates, best first: by pin, demotion, priority, direct links, then the rule.
func (m *Matrix) Rank() []Result {
	if len(m.Entrants) == 0 {
		return nil
	}
	rule, scale := tally.Rule(m.Rule), m.scale()
	counted, rows := tally.New(len(m.Entrants)), make([]row, len(m.Voters))
	for i, voter := range m.Voters {
		rows[i] = newRow(voter, scale)
		if m.Rule.HasBallots() {
			counted.Cast(rows[i].delays, voter.Self, rows[i].weight)
		}
	}
	results, quorum := make([]Result, len(m.Entrants)), newQuorum(rows, m.Absent*scale)
	for i, entrant := range m.Entrants {
		r := &results[i]
		r.Entrant, r.Index = entrant, i
		cost := r.measure(rows)
		r.QuorumRTT, r.HasQuorum = quorum.roundTrip(i)
		total, points := counted.Total(rule, i)
		r.Score, r.key = points/scale, rule.Key(r.Name, total, cost, r.QuorumRTT, m.Seed)
		if m.Rule == vote.Quorum {
			r.Figure = r.QuorumRTT
		} else if m.Rule.HasBallots() || m.Rule == vote.Mean {
			r.Figure = r.MeanRTT
		}
	}
	return sorted(results)
}

// Beats reports whether r comes before other by the rule alone.
func (r *Result) Beats(other *Result) bool { return r.key.Compare(other.key) < 0 }

// sorted sorts pointers, since a result is large.
func sorted(results []Result) []Result {
	order := make([]*Result, len(results))
	for i := range results {
		order[i] = &results[i]
	}
	slices.SortFunc(order, func(a, b *Result) int {
		if by := cmp.Or(a.CompareClass(&b.Entrant), cmp.Compare(a.Indirect, b.Indirect)); by != 0 {
			return by
		}
		return cmp.Or(a.key.Compare(b.key), cmp.Compare(a.Index, b.Index))
	})
	ranked := make([]Result, len(results))
	for i, result := range order {
		ranked[i] = *result
	}
	return ranked
}

// CompareClass orders two candidates by what outranks any measurement: pin, demotion and priority.
// It is negative if e comes first.
func (e *Entrant) CompareClass(other *Entrant) int {
	return cmp.Or(trueFirst(e.Pinned, other.Pinned), trueFirst(other.Demoted, e.Demoted), cmp.Compare(other.Priority, e.Priority))
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// scale leaves whole weights as they are, so that the count is exactly that of package vote.
func (m *Matrix) scale() float64 {
	total, whole := 0.0, true
	for _, voter := range m.Voters {
		total, whole = total+voter.Weight, whole && voter.Weight == math.Trunc(voter.Weight)
	}
	if whole && total <= 2*vote.MaxClients {
		return 1
	}
	// A power of ten keeps ties between decimal weights exact.
	return math.Pow(10, math.Floor(math.Log10(scaledWeight/total)))
}

// row is a voter, ready to be counted.
type row struct {
	Voter
	weight int64
	delays []int64 // with a cost in place of each missing figure
	// A voter that reaches no other candidate tells them apart no better than an absent one, and
	// its cost would drown every gain.
	lost bool
}

func newRow(voter Voter, scale float64) row {
	r := row{Voter: voter, weight: max(1, int64(math.Round(voter.Weight*scale))), delays: make([]int64, len(voter.RoundTrips))}
	missing, reached, missed := max(unreachableCost, 2*slices.Max(voter.RoundTrips)), false, false
	for i, trip := range voter.RoundTrips {
		switch {
		case i == voter.Self:
		case trip < 0:
			r.delays[i], missed = int64(missing), true
		default:
			r.delays[i], reached = int64(trip), true
		}
	}
	r.lost = missed && !reached
	return r
}

// measure fills in the mean, and returns the sum that it comes from.
func (r *Result) measure(rows []row) (cost time.Duration) {
	var sum, weight float64 // exact up to 2^53 ns, and beyond that they cannot overflow
	for i := range rows {
		voter := &rows[i]
		if voter.lost || voter.Self == r.Index {
			continue
		}
		sum += float64(float64(voter.weight) * float64(voter.delays[r.Index]))
		weight += float64(voter.weight)
		if voter.RoundTrips[r.Index] < 0 {
			r.Unreached++
		}
	}
	r.MeanRTT = time.Duration(sum / max(weight, 1))
	return time.Duration(min(sum, 1<<62))
}

// Choice is one line of a ballot.
type Choice struct {
	Index     int // among the matrix's candidates
	Name      string
	RoundTrip time.Duration // or Unreachable
	Points    float64       // before the voter's weight, and 0 under a rule that has no ballots
}

// Ballot returns how a voter ranks the candidates other than itself, the favourite first.
func (m *Matrix) Ballot(voter Voter) []Choice {
	if len(m.Entrants) == 0 {
		return nil
	}
	counted, delays := tally.New(len(m.Entrants)), newRow(voter, 1).delays
	counted.Cast(delays, voter.Self, 1)
	var ballot []Choice
	for i, entrant := range m.Entrants {
		if i != voter.Self {
			_, points := counted.Total(tally.Rule(m.Rule), i)
			ballot = append(ballot, Choice{i, entrant.Name, voter.RoundTrips[i], points})
		}
	}
	key := func(c Choice) tally.Key { return tally.Mean.Key(c.Name, 0, time.Duration(delays[c.Index]), 0, 0) }
	slices.SortStableFunc(ballot, func(a, b Choice) int { return key(a).Compare(key(b)) })
	return ballot
}
