package place

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/vote"
)

const ms = time.Millisecond

// randomSquare returns one election in both forms. Its delays are coarse, so that ties are common.
func randomSquare(t *testing.T, random *rand.Rand) (*Matrix, vote.Election, *latency.Matrix) {
	names := make([]string, 2+random.IntN([]int{6, 40}[random.IntN(2)]))
	for i := range names {
		names[i] = fmt.Sprint("node", i)
	}
	network, err := latency.NewNetwork(latency.Pings, names)
	if err != nil {
		t.Fatal(err)
	}
	for i := range names {
		for j := range i {
			network.Set(i, j, time.Duration(1+random.IntN(6))*ms)
		}
	}
	delays, err := network.Complete()
	if err != nil {
		t.Fatal(err)
	}
	e := vote.Election{Rule: vote.Rules()[random.IntN(len(vote.Rules()))], Seed: random.Uint64(), Absent: random.IntN(3), Clients: map[string]int{}, Priorities: map[string]int{}}
	m := &Matrix{Rule: e.Rule, Seed: e.Seed, Absent: float64(e.Absent)}
	for i, name := range names {
		if e.Priorities[name] = random.IntN(5) / 4; i > 0 && random.IntN(4) == 0 {
			e.Witnesses = append(e.Witnesses, name)
		} else {
			m.Entrants = append(m.Entrants, Entrant{ID: uint64(i), Name: name, Priority: int32(e.Priorities[name])})
		}
	}
	for i, name := range names {
		voter := Voter{Name: name, Weight: 1, Self: slices.IndexFunc(m.Entrants, func(c Entrant) bool { return c.Name == name })}
		for _, c := range m.Entrants {
			voter.RoundTrips = append(voter.RoundTrips, delays.RoundTrip(i, int(c.ID)))
		}
		if m.Voters = append(m.Voters, voter); random.IntN(4) == 0 {
			e.Clients[name] = 1 + random.IntN(9)
			m.Voters = append(m.Voters, voter.ClientsBeside(e.Clients[name]))
		}
	}
	return m, e, delays
}

func TestAgreesWithPackageVoteOnSquareInput(t *testing.T) {
	for seed := range uint64(1000) {
		m, election, delays := randomSquare(t, rand.New(rand.NewPCG(seed, 0)))
		want, err := election.Rank(delays)
		got := m.Rank()
		if err != nil || len(got) != len(want) {
			t.Fatalf("seed %d: %d results, want %d; %v", seed, len(got), len(want), err)
		}
		for i, w := range want {
			if g := got[i]; g.Name != w.Name || g.Score != w.Score || g.MeanRTT != w.MeanRoundTrip || g.QuorumRTT != w.QuorumRoundTrip {
				t.Fatalf("seed %d, %v, place %d: got %+v, want %+v", seed, m.Rule, i, g, w)
			}
		}
		ballot, err := election.Ballot(delays, m.Voters[0].Name)
		same := func(g Choice, w vote.Choice) bool {
			return g.Name == w.Name && g.RoundTrip == w.Delay && g.Points == w.Points
		}
		if got := m.Ballot(m.Voters[0]); err != nil || !slices.EqualFunc(got, ballot, same) {
			t.Fatalf("seed %d: the ballot is %v, want %v; %v", seed, got, ballot, err)
		}
	}
}

// target takes its round trips in ms.
func target(weight float64, trips ...int) Voter {
	voter := Voter{Weight: weight, Self: NoCandidate}
	for _, trip := range trips {
		voter.RoundTrips = append(voter.RoundTrips, max(time.Duration(trip)*ms, Unreachable))
	}
	return voter
}

func names(order []Result) string {
	var all []string
	for _, r := range order {
		all = append(all, r.Name)
	}
	return strings.Join(all, "")
}

func TestTargetsVoteByWeight(t *testing.T) {
	abc := []Entrant{{Name: "a"}, {Name: "b"}, {Name: "c"}}
	for name, c := range map[string]struct {
		rule   vote.Rule
		voters []Voter
		order  string
		figure time.Duration
	}{
		"the heavier wins":             {vote.Borda, []Voter{target(1, 1, 50, 90), target(3, 90, 50, 2)}, "cba", 24 * ms},
		"fractions count":              {vote.Borda, []Voter{target(0.3, 2, 50, 90), target(0.1, 90, 50, 1)}, "abc", 24 * ms},
		"decimal weights tie exactly":  {vote.Plurality, []Voter{target(0.1, 5, 9, 9), target(0.2, 5, 9, 9), target(0.3, 9, 1, 9)}, "bac", 5 * ms},
		"out of reach comes last":      {vote.Borda, []Voter{target(1, -1, 20_000, 5)}, "cba", 5 * ms},
		"a target that is down is not": {vote.Mean, []Voter{target(1, 9, 5, 7), target(9, -1, -1, -1)}, "bca", 5 * ms},
		"a quorum is most weight":      {vote.Quorum, []Voter{target(1, 1, 9, 9), target(1, 1, 9, 9), target(3, 8, 7, 20)}, "bac", 7 * ms},
		"no voters":                    {vote.Borda, nil, "abc", 0},
	} {
		if order := (&Matrix{Rule: c.rule, Voters: c.voters, Entrants: abc}).Rank(); names(order) != c.order || order[0].Figure != c.figure {
			t.Errorf("%s: got %s with %v, want %s with %v", name, names(order), order[0].Figure, c.order, c.figure)
		}
	}
}

func TestPinDemotionPriorityAndLinksComeBeforeTheRule(t *testing.T) {
	m := Matrix{Voters: []Voter{target(1, 1, 2, 3, 4, 5, 6)}, Entrants: []Entrant{
		{Name: "f", Demoted: true, Priority: 9}, {Name: "e", Indirect: 1}, {Name: "c"}, {Name: "d"},
		{Name: "b", Priority: 1, Indirect: 2}, {Name: "a", Pinned: true, Demoted: true, Priority: -1},
	}}
	if got := names(m.Rank()); got != "abcdef" {
		t.Fatal(got)
	}
}

func TestQuorumHasNoFigureWithoutAMajority(t *testing.T) {
	m := Matrix{Absent: 2, Entrants: []Entrant{{Name: "a"}, {Name: "b"}}, Voters: []Voter{target(1, 1, 1), target(1, 2, 2), target(1, 3, -1)}}
	if order := m.Rank(); !order[0].HasQuorum || order[0].QuorumRTT != 3*ms || order[1].HasQuorum || order[1].Unreached != 1 {
		t.Fatalf("%+v", order)
	}
}

func TestAnAdvantageMustBeSeenInEveryOrder(t *testing.T) {
	result := func(id uint64, figure int) Result {
		return Result{Entrant: Entrant{ID: id}, Figure: time.Duration(figure) * ms}
	}
	var rivals Rivals
	for second, step := range []struct {
		order  []Result // the leader is last
		rival  uint64
		lasted time.Duration
	}{
		{[]Result{result(1, 90), result(9, 100)}, 1, 0},
		{[]Result{result(1, 80), result(9, 100)}, 1, time.Second},
		{[]Result{result(2, 50), result(1, 80), result(9, 100)}, 2, 0},
		{[]Result{result(1, 80), result(9, 100)}, 1, 3 * time.Second},
		{[]Result{result(1, 91), result(9, 100)}, 0, 0},
		{[]Result{result(1, 80), result(9, 100)}, 1, 0},
	} {
		rival, _, lasted := rivals.Observe(clock.Time(0).Add(time.Duration(second)*time.Second), step.order, len(step.order)-1)
		if (rival == nil) != (step.rival == 0) || rival != nil && rival.ID != step.rival || lasted != step.lasted {
			t.Fatalf("after %d s: rival %+v for %v", second, rival, lasted)
		}
	}
}
