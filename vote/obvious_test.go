package vote_test

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/vote"
)

// obviousScores follows the rules' definitions word for word, in exact fractions.
func obviousScores(e vote.Election, m *delay.Matrix, candidates []int, gone int) map[vote.Rule][]big.Rat {
	borda, plurality, pluApp := make([]big.Rat, m.Len()), make([]big.Rat, m.Len()), make([]big.Rat, m.Len())
	add := func(total *big.Rat, a, b int64) {
		if a != 0 {
			total.Add(total, big.NewRat(a, b))
		}
	}
	prefer := map[vote.Preference]func(int, int) time.Duration{vote.RoundTrip: m.RoundTrip, vote.OneWay: m.OneWay}[e.Preference]
	cast := func(site int, listed []int, voters int64) {
		for _, candidate := range listed {
			var beats, ties, sum int64
			own := prefer(site, candidate)
			for _, rival := range listed {
				other := prefer(site, rival)
				sum += int64(other)
				if other > own {
					beats++
				} else if other == own && rival != candidate {
					ties++
				}
			}
			add(&borda[candidate], voters*(2*beats+ties), 2)
			if beats+ties == int64(len(listed)-1) {
				add(&plurality[candidate], voters, ties+1)
				add(&pluApp[candidate], voters, ties+1)
			}
			if int64(own)*int64(len(listed)) <= sum {
				add(&pluApp[candidate], voters, 1)
			}
		}
	}
	for site := range m.Len() {
		if site != gone {
			cast(site, slices.DeleteFunc(slices.Clone(candidates), func(c int) bool { return c == site }), 1)
		}
		if clients := e.Clients[m.Name(site)]; clients > 0 {
			cast(site, candidates, int64(clients))
		}
	}
	return map[vote.Rule][]big.Rat{vote.Borda: borda, vote.Plurality: plurality, vote.PluApp: pluApp}
}

func obviousStanding(e vote.Election, m *delay.Matrix, site, gone int) vote.Standing {
	s := vote.Standing{Name: m.Name(site), Site: site, Priority: e.Priorities[m.Name(site)]}
	var others []time.Duration
	otherVoters := 0
	for other := range m.Len() {
		voters := e.Clients[m.Name(other)]
		if other != gone && other != site {
			voters++
			others = append(others, m.RoundTrip(site, other))
		}
		otherVoters += voters
		s.Cost += time.Duration(voters) * m.RoundTrip(site, other)
	}
	slices.Sort(others)
	if len(others) > 0 {
		s.QuorumRoundTrip = others[min((m.Len()+e.Absent)/2, len(others))-1]
	}
	s.MeanRoundTrip = s.Cost / time.Duration(max(otherVoters, 1))
	return s
}

func obviousRankings(e vote.Election, m *delay.Matrix, gone int) map[vote.Rule][]vote.Standing {
	var candidates []int
	var standings []vote.Standing
	best, worst := time.Duration(math.MaxInt64), time.Duration(0)
	for site := range m.Len() {
		if site != gone && !slices.Contains(e.Witnesses, m.Name(site)) {
			s := obviousStanding(e, m, site, gone)
			candidates, standings = append(candidates, site), append(standings, s)
			best, worst = min(best, s.Cost), max(worst, s.Cost)
		}
	}
	scores := obviousScores(e, m, candidates, gone)
	rankings := map[vote.Rule][]vote.Standing{}
	for _, rule := range []vote.Rule{vote.Borda, vote.Plurality, vote.PluApp, vote.LowestID, vote.Mean, vote.Quorum} {
		ranking := slices.Clone(standings)
		for i, s := range ranking {
			if worst > best {
				ranking[i].RelativeError = 100 * float64(s.Cost-best) / float64(worst-best)
			}
			if rule.HasBallots() {
				ranking[i].Score, _ = scores[rule][s.Site].Float64()
			}
		}
		slices.SortFunc(ranking, func(a, b vote.Standing) int {
			byName, byRule := delay.CompareNames(a.Name, b.Name), 0
			switch {
			case rule.HasBallots():
				byRule = scores[rule][b.Site].Cmp(&scores[rule][a.Site])
			case rule == vote.LowestID:
				byRule = byName
			case rule == vote.Quorum:
				byRule = cmp.Compare(a.QuorumRoundTrip, b.QuorumRoundTrip)
			}
			return cmp.Or(b.Priority-a.Priority, byRule, cmp.Compare(a.Cost, b.Cost), byName)
		})
		rankings[rule] = ranking
	}
	return rankings
}

func alike(a, b vote.Standing) bool {
	near := math.Abs(a.Score-b.Score) < 1e-9 && math.Abs(a.RelativeError-b.RelativeError) < 1e-9
	a.Score, a.RelativeError = b.Score, b.RelativeError
	return near && a == b
}

func numbered(size int) []string {
	names := make([]string, size)
	for site := range names {
		names[site] = fmt.Sprint(site + 1)
	}
	return names
}

// pings completes a network whose every figure is given by a function.
func pings(t testing.TB, names []string, figure func(from, to int) time.Duration) *delay.Matrix {
	t.Helper()
	network, err := delay.NewNetwork(delay.Pings, names)
	if err != nil {
		t.Fatal(err)
	}
	for from := range names {
		for to := range names {
			network.Set(from, to, figure(from, to))
		}
	}
	matrix, err := network.Complete()
	if err != nil {
		t.Fatal(err)
	}
	return matrix
}

func randomElection(random *rand.Rand, names []string) vote.Election {
	e := vote.Election{
		Preference: vote.Preferences()[random.IntN(2)], Absent: random.IntN(3),
		Clients: map[string]int{}, Priorities: map[string]int{},
	}
	for range random.IntN(4) {
		e.Clients[names[random.IntN(len(names))]] = random.IntN(50)
		e.Priorities[names[random.IntN(len(names))]] = random.IntN(3) - 1
		if witness := random.IntN(len(names)); witness > 0 {
			e.Witnesses = append(e.Witnesses, names[witness])
		}
	}
	return e
}

func TestElectionsMatchTheObviousCount(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		names := numbered(1 + random.IntN(12))
		switch {
		case seed < 2: // enough to be shared among cores
			names = numbered(130)
		case seed < 22: // enough to be sorted
			names = numbered(30 + random.IntN(20))
		}
		// Narrow ranges make ties, and a few outliers crowd the other delays into the same leading digits.
		width, outliers := []int64{1, 2, 5, 1000, 3e8}[random.IntN(5)], random.IntN(2) == 0
		matrix := pings(t, names, func(_, _ int) time.Duration {
			if outliers && random.IntN(30) == 0 {
				return time.Minute
			}
			return time.Duration(random.Int64N(width))
		})
		e, gone := randomElection(random, names), random.IntN(len(names))
		every, err := e.RankByEveryRule(matrix)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		successions := obviousRankings(e, matrix, gone)
		for rule, want := range obviousRankings(e, matrix, -1) {
			e.Rule = rule
			got, err := e.Rank(matrix)
			if err != nil || !slices.EqualFunc(got, want, alike) || !slices.Equal(got, every[rule]) {
				t.Fatalf("seed %d, %+v: error %v\n got %v\nwant %v", seed, e, err, got, want)
			}
			got, err = e.Succession(matrix, names[gone])
			if err != nil || !slices.EqualFunc(got, successions[rule], alike) {
				t.Fatalf("seed %d, %+v without %s: error %v\n got %v\nwant %v", seed, e, names[gone], err, got, successions[rule])
			}
		}
	}
}

func BenchmarkRank(b *testing.B) {
	for _, size := range []int{3, 5, 9, 30, 64, 200, 2000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 0))
			matrix := pings(b, numbered(size), func(_, _ int) time.Duration {
				return time.Duration(1+random.IntN(300_000)) * time.Microsecond
			})
			b.ReportAllocs()
			for b.Loop() {
				if _, err := (vote.Election{}).Rank(matrix); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
