package vote_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/vote"
)

// paperExample is the five nodes of Chin, Choi and Lee (1994), who print their plurality totals.
func paperExample(t *testing.T) *delay.Matrix {
	t.Helper()
	ms := [][]int{{0}, {8, 0}, {10, 15, 0}, {15, 11, 9, 0}, {18, 14, 12, 3, 0}}
	return pings(t, numbered(5), func(a, b int) time.Duration { return time.Duration(ms[max(a, b)][min(a, b)]) * time.Millisecond })
}

func rank(t *testing.T, e vote.Election, delays *delay.Matrix) []vote.Standing {
	t.Helper()
	standings, err := e.Rank(delays)
	if err != nil {
		t.Fatal(err)
	}
	return standings
}

// scores spells an order as "4=9 3=6".
func scores(standings []vote.Standing) string {
	var words []string
	for _, s := range standings {
		words = append(words, fmt.Sprintf("%s=%v", s.Name, s.Score))
	}
	return strings.Join(words, " ")
}

func TestPaperExample(t *testing.T) {
	for _, test := range []struct {
		election vote.Election
		want     string
	}{
		{vote.Election{}, "4=9 3=6 5=5 2=5 1=5"},
		{vote.Election{Rule: vote.Plurality}, "4=2 5=1 2=1 1=1 3=0"},
		{vote.Election{Rule: vote.PluApp}, "4=5 1=3 3=2 5=2 2=2"},
		{vote.Election{Rule: vote.Mean}, "4=0 3=0 5=0 2=0 1=0"},
		{vote.Election{Rule: vote.Quorum}, "4=0 3=0 1=0 2=0 5=0"},
		{vote.Election{Rule: vote.LowestID}, "1=0 2=0 3=0 4=0 5=0"},
		{vote.Election{Priorities: map[string]int{"1": 1, "4": -1}}, "1=5 3=6 5=5 2=5 4=9"},
		{vote.Election{Witnesses: []string{"4"}}, "3=5 5=5 2=4 1=4"},
		{vote.Election{Clients: map[string]int{"1": 10}}, "1=45 2=35 3=26 4=19 5=5"},
	} {
		if got := scores(rank(t, test.election, paperExample(t))); got != test.want {
			t.Errorf("%+v gives %s, want %s", test.election, got, test.want)
		}
	}
}

func TestSuccessionIsANewVote(t *testing.T) {
	// Without node 4, node 1 rises from last to first. Nodes 2 and 3 tie on score and on cost.
	succession, err := vote.Election{}.Succession(paperExample(t), "4")
	if want := "1=4 2=3 3=3 5=2"; err != nil || scores(succession) != want {
		t.Errorf("got %s and %v, want %s", scores(succession), err, want)
	}
}

func TestBallot(t *testing.T) {
	ballot, err := vote.Election{Rule: vote.PluApp, Preference: vote.OneWay}.Ballot(paperExample(t), "3")
	if got, want := fmt.Sprint(ballot), "[{4 4.5ms 2} {1 5ms 1} {5 6ms 0} {2 7.5ms 0}]"; err != nil || got != want {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
}

// profile turns ballots such as "2 a=b c" (two voters tie a with b, ahead of c) into an election. Each voter is a
// witness whose delays spell its ballot. The candidates vote too, but are all as far from each other, so
// every total rises by the same amount, which is taken off.
func profile(t *testing.T, rule vote.Rule, ballots ...string) map[string]float64 {
	t.Helper()
	var places []map[string]time.Duration
	for _, ballot := range ballots {
		count, place := 0, map[string]time.Duration{}
		if _, err := fmt.Sscan(ballot, &count); err != nil {
			t.Fatal(err)
		}
		for i, tier := range strings.Fields(ballot)[1:] {
			for name := range strings.SplitSeq(tier, "=") {
				place[name] = time.Duration(i+1) * time.Millisecond
			}
		}
		places = append(places, slices.Repeat([]map[string]time.Duration{place}, count)...)
	}
	voters, candidates := numbered(len(places)), slices.Sorted(maps.Keys(places[0]))
	names := slices.Concat(voters, candidates)
	delays := pings(t, names, func(a, b int) time.Duration {
		if voter := min(a, b); voter < len(voters) {
			return places[voter][names[max(a, b)]]
		}
		return time.Second
	})
	alone, err := delays.Only(candidates)
	if err != nil {
		t.Fatal(err)
	}
	amongThemselves, totals := rank(t, vote.Election{Rule: rule}, alone)[0].Score, map[string]float64{}
	for _, s := range rank(t, vote.Election{Rule: rule, Witnesses: voters}, delays) {
		totals[s.Name] = s.Score - amongThemselves
	}
	return totals
}

// The Tennessee capital election, with the totals that electowiki publishes.
func TestTennessee(t *testing.T) {
	ballots := []string{
		"42 Memphis Nashville Chattanooga Knoxville", "26 Nashville Chattanooga Knoxville Memphis",
		"15 Chattanooga Knoxville Nashville Memphis", "17 Knoxville Chattanooga Nashville Memphis",
	}
	for rule, want := range map[vote.Rule]map[string]float64{
		vote.Borda:     {"Nashville": 194, "Chattanooga": 173, "Memphis": 126, "Knoxville": 107},
		vote.Plurality: {"Memphis": 42, "Nashville": 26, "Knoxville": 17, "Chattanooga": 15},
	} {
		if got := profile(t, rule, ballots...); !maps.Equal(got, want) {
			t.Errorf("%v gives %v, want %v", rule, got, want)
		}
	}
}

// Elections and winners from the tests and documentation of pref_voting (MIT).
func TestPublishedWinners(t *testing.T) {
	for _, test := range []struct {
		rule    vote.Rule
		ballots []string
		winners string
	}{
		{vote.Borda, []string{"1 a b c", "1 b c a", "1 c a b"}, "abc"},
		{vote.Plurality, []string{"1 a b c", "1 b c a", "1 c a b"}, "abc"},
		{vote.Borda, []string{"2 a b c", "1 c b a"}, "a"},
		{vote.Plurality, []string{"2 a b c", "1 c b a"}, "a"},
		{vote.Borda, []string{"1 a b c d"}, "a"},
		{vote.Borda, []string{"3 a b c", "1 b a c", "2 c b a"}, "ab"},
		{vote.Borda, []string{"3 a b c", "1 b a c", "2 b c a"}, "b"},
		{vote.Plurality, []string{"3 a b c", "1 b a c", "2 b c a"}, "ab"},
		{vote.Borda, []string{"2 a=b c", "1 c a=b"}, "ab"},
	} {
		totals := profile(t, test.rule, test.ballots...)
		most := slices.Max(slices.Collect(maps.Values(totals)))
		maps.DeleteFunc(totals, func(_ string, total float64) bool { return total < most })
		if got := strings.Join(slices.Sorted(maps.Keys(totals)), ""); got != test.winners {
			t.Errorf("%v on %q elects %s, want %s", test.rule, test.ballots, got, test.winners)
		}
	}
}

// Example 2.1 of Lackner and Skowron, "Multi-Winner Voting with Approval Preferences", as abcvoting (MIT)
// prints it. Plu-app less plurality is approval.
func TestPublishedApprovals(t *testing.T) {
	ballots := []string{
		"3 a=b c=d=e=f=g=h", "3 a=c b=d=e=f=g=h", "2 a=d b=c=e=f=g=h", "1 b=c=f a=d=e=g=h",
		"1 e a=b=c=d=f=g=h", "1 f a=b=c=d=e=g=h", "1 g a=b=c=d=e=f=h",
	}
	both, shares := profile(t, vote.PluApp, ballots...), profile(t, vote.Plurality, ballots...)
	for name, want := range map[string]float64{"a": 8, "b": 4, "c": 4, "d": 2, "e": 1, "f": 2, "g": 1, "h": 0} {
		if got := both[name] - shares[name]; got < want-1e-9 || got > want+1e-9 {
			t.Errorf("%s has %v approvals, want %v", name, got, want)
		}
	}
}

func TestSharesAmongManyFavouritesAddUpExactly(t *testing.T) {
	// In rooms of 30, 32 and 3, everybody shares one point among the others of the room.
	room := func(site int) int { return min(site/30, 1) + site/62 }
	delays := pings(t, numbered(65), func(a, b int) time.Duration {
		return time.Millisecond * time.Duration(1+max(room(a)-room(b), room(b)-room(a)))
	})
	standings := rank(t, vote.Election{Rule: vote.Plurality}, delays)
	for i, s := range standings {
		if s.Score != 1 || s.Cost < standings[max(i-1, 0)].Cost {
			t.Fatalf("all should have 1, and so be in order of cost: %s", scores(standings))
		}
	}
}

func TestOrderOfSitesChangesNothing(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		names := numbered(2 + random.IntN(12))
		delays := pings(t, names, func(_, _ int) time.Duration { return time.Duration(random.IntN(4)) })
		e := randomElection(random, names)
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		shuffled, err := delays.Only(names)
		if err != nil {
			t.Fatal(err)
		}
		for _, e.Rule = range vote.Rules() {
			if got, want := scores(rank(t, e, shuffled)), scores(rank(t, e, delays)); got != want {
				t.Fatalf("seed %d, %v: %s, but once shuffled %s", seed, e.Rule, want, got)
			}
		}
	}
}

func TestRandomIsUniform(t *testing.T) {
	delays, wins := paperExample(t), make([]int, 5)
	for seed := range uint64(5000) {
		wins[rank(t, vote.Election{Rule: vote.Random, Seed: seed}, delays)[0].Site]++
	}
	if slices.Min(wins) < 890 || slices.Max(wins) > 1110 {
		t.Errorf("wins in 5,000 draws: %v", wins)
	}
}

func TestRefusals(t *testing.T) {
	for want, e := range map[string]vote.Election{
		`witness "x": no site`:      {Witnesses: []string{"x"}},
		`priority for "x": no site`: {Priorities: map[string]int{"x": 1}},
		`clients at "x": no site`:   {Clients: map[string]int{"x": 1}},
		`-1 clients at "1"`:         {Clients: map[string]int{"1": -1}},
		`1 clients at "2"`:          {Clients: map[string]int{"1": vote.MaxClients, "2": 1}},
		"rule unknown(9)":           {Rule: 9},
	} {
		if _, err := e.Rank(paperExample(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := (vote.Election{Witnesses: numbered(5)}).Rank(paperExample(t)); !errors.Is(err, vote.ErrNoCandidate) {
		t.Errorf("with no candidate, got %v", err)
	}
	slow := pings(t, numbered(2), func(_, _ int) time.Duration { return delay.MaxFigure })
	if _, err := (vote.Election{Clients: map[string]int{"1": vote.MaxClients}}).Rank(slow); err == nil {
		t.Error("a cost overflowed in silence")
	}
}

func TestNames(t *testing.T) {
	const text = `{"Rules":["borda","plurality","plu-app","random","lowest-id","mean","quorum"],"Preferences":["round-trip","one-way"]}`
	var all struct {
		Rules       []vote.Rule
		Preferences []vote.Preference
	}
	if err := json.Unmarshal([]byte(text), &all); err != nil || !slices.Equal(all.Rules, vote.Rules()) || !slices.Equal(all.Preferences, vote.Preferences()) {
		t.Errorf("read %v and %v", all, err)
	}
	if again, err := json.Marshal(all); err != nil || string(again) != text {
		t.Errorf("wrote %s and %v", again, err)
	}
	if _, err := vote.ParseRule("best"); err == nil || !strings.Contains(err.Error(), "choose one of borda, plurality") {
		t.Errorf("got %v", err)
	}
}

// TestBordaBoundsTheHarmOfOneBadVoter logs, with -v, the figures that justify the default.
func TestBordaBoundsTheHarmOfOneBadVoter(t *testing.T) {
	const groups = 8000
	aws, random := delay.AWS(), rand.New(rand.NewPCG(1, 0))
	honest, misled := map[vote.Rule]float64{}, map[vote.Rule]float64{}
	for seed := range uint64(groups) {
		regions := random.Perm(aws.Len())
		figure := func(a, b int) time.Duration {
			ping, _ := aws.Figure(regions[a], regions[b])
			return ping
		}
		truth, factors := pings(t, numbered(5), figure), make([]float64, 5)
		for i := range factors {
			factors[i] = 1 + 9*random.Float64()
		}
		skewed := pings(t, numbered(5), func(a, b int) time.Duration {
			if a == 0 {
				return time.Duration(float64(figure(a, b)) * factors[b])
			}
			return figure(a, b)
		})
		for _, rule := range []vote.Rule{vote.Mean, vote.Borda, vote.Random} {
			e := vote.Election{Rule: rule, Seed: seed}
			standings, fooled := rank(t, e, truth), rank(t, e, skewed)[0].Site
			honest[rule] += standings[0].MeanRoundTrip.Seconds() * 1000 / groups
			for _, s := range standings {
				if s.Site == fooled {
					misled[rule] += s.MeanRoundTrip.Seconds() * 1000 / groups
				}
			}
		}
	}
	for rule := range honest {
		t.Logf("%v: %.1f ms on true figures, %.1f ms with one voter's inflated", rule, honest[rule], misled[rule])
	}
	if honest[vote.Borda] > 1.01*honest[vote.Mean] || misled[vote.Borda] >= misled[vote.Mean] {
		t.Error("Borda should be within 1% of the best on true figures, and beat the least cost on bad ones")
	}
}
