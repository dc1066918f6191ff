package place

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/route"
	"github.com/caucus/caucus/vote"
)

// regions is in name order, as a view is.
var regions = []string{"ap-northeast-1", "ap-southeast-2", "eu-west-1", "us-east-1", "us-west-2"}

const tokyo, sydney, ireland, virginia, oregon = 0, 1, 2, 3, 4

// surveyOf returns the regions, all candidates, with each round trip scaled.
func surveyOf(t *testing.T, scale func(i, j int) float64) Survey {
	t.Helper()
	network, err := delay.AWS().Only(regions)
	if err != nil {
		t.Fatal(err)
	}
	s := Survey{View: &route.View{Names: regions}}
	for i, name := range regions {
		row := make([]time.Duration, len(regions))
		for j := range row {
			rtt, _ := network.Figure(i, j)
			row[j] = time.Duration(float64(rtt) * scale(min(i, j), max(i, j)))
		}
		s.View.RTT, s.View.Reachable = append(s.View.RTT, row), append(s.View.Reachable, true)
		s.Members = append(s.Members, Member{Name: name, Profile: Profile{Standing: true, Healthy: true}, Reachable: true})
	}
	return s
}

func asMeasured(_, _ int) float64 { return 1 }

func TestOrderAndItsExplanation(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*Survey)
		first  int
		why    string
	}{
		"rule":      {func(*Survey) {}, oregon, "wins by the borda rule: its mean round trip is 109.8 ms"},
		"lowest-id": {func(s *Survey) { s.Rule = vote.LowestID }, tokyo, "lowest-id"},
		"priority":  {func(s *Survey) { s.Members[sydney].Priority = 1 }, sydney, "highest priority, 1"},
		"pin":       {func(s *Survey) { s.Members[sydney].Priority, s.Pin = 1, "eu-west-1" }, ireland, "transferred"},
		"witness":   {func(s *Survey) { s.Members[oregon].Witness = true }, virginia, "borda"},
		"unhealthy": {func(s *Survey) { s.Members[oregon].Healthy, s.Pin = false, "us-west-2" }, virginia, "borda"},
		"clients":   {func(s *Survey) { s.Members[sydney].Clients = 50 }, sydney, "borda"},
		"direct": {func(s *Survey) {
			for _, pair := range [][2]int{{oregon, sydney}, {virginia, tokyo}} {
				s.View.RTT[pair[0]][pair[1]], s.View.RTT[pair[1]][pair[0]] = 0, 0
			}
		}, ireland, "the most members, 4, reach it directly"},
	} {
		t.Run(name, func(t *testing.T) {
			s := surveyOf(t, asMeasured)
			test.change(&s)
			order := s.Order()
			if why := s.Explain(order[0].Name, order); order[0].Name != regions[test.first] || !strings.Contains(why, test.why) {
				t.Errorf("got %q, want %s and %q", why, regions[test.first], test.why)
			}
		})
	}
}

func TestExplainsALeaderThatIsNotFirst(t *testing.T) {
	s := surveyOf(t, asMeasured)
	if why := s.Explain("ap-southeast-2", s.Order()); !strings.Contains(why, "hands over to us-west-2") {
		t.Error(why)
	}
	s.Members[sydney].Sticky = true
	if why := s.Explain("ap-southeast-2", s.Order()); !strings.Contains(why, "not moved for latency alone") {
		t.Error(why)
	}
}

func TestSuccessionLeavesOutTheLeaderAndTheDead(t *testing.T) {
	s := surveyOf(t, asMeasured)
	s.Members[sydney].Reachable = false
	if got, want := Names(s.Succession("us-west-2")), []string{"us-east-1", "eu-west-1", "ap-northeast-1"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestProfileSurvivesTheWire(t *testing.T) {
	sent := Profile{Standing: true, Sticky: true, Priority: -7, Clients: 12, Rule: vote.Quorum}
	got, rest, err := ReadProfile(append(sent.Append(nil), "more"...))
	if got != sent || string(rest) != "more" || err != nil {
		t.Errorf("got %+v, %q, %v", got, rest, err)
	}
}

// day runs a mover through 24 hours of noisy delays, and returns the moves. Every link wobbles by
// a fifth, and once a minute or so one region is congested for up to eight seconds.
func day(t *testing.T, lasting func(at time.Duration, i, j int) float64) (moves []Move, at []time.Duration) {
	t.Helper()
	const seed = 1994
	t.Logf("seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	var (
		mover                 Mover
		congested             int
		congestedUntil, quiet time.Duration
	)
	leader := "us-west-2"
	for now := time.Duration(0); now < 24*time.Hour; now += 2 * time.Second {
		if now > quiet && random.IntN(30) == 0 {
			congested, congestedUntil = random.IntN(len(regions)), now+time.Duration(random.IntN(9))*time.Second
			quiet = congestedUntil + 10*time.Second
		}
		s := surveyOf(t, func(i, j int) float64 {
			scale := lasting(now, i, j) * (0.8 + 0.4*random.Float64())
			if now < congestedUntil && (i == congested || j == congested) {
				return 3 * scale
			}
			return scale
		})
		if move := mover.Consider(clock.Time(now), leader, s.Order()); move.Reason != Stay {
			leader, moves, at = move.To, append(moves, move), append(at, now)
			mover.Moved(clock.Time(now))
		}
	}
	return moves, at
}

func TestADayOfNoiseMovesNothing(t *testing.T) {
	if moves, at := day(t, func(time.Duration, int, int) float64 { return 1 }); len(moves) > 0 {
		t.Errorf("moved %v at %v", moves, at)
	}
}

func TestALastingShiftMovesOnce(t *testing.T) {
	const noon = 12 * time.Hour
	moves, at := day(t, func(now time.Duration, i, j int) float64 {
		if now >= noon && (i == tokyo || j == tokyo) {
			return 0.3
		}
		return 1
	})
	if len(moves) != 1 || moves[0] != (Move{"ap-northeast-1", ForLatency}) || at[0] < noon+HoldTime-8*time.Second || at[0] > noon+time.Minute {
		t.Errorf("moved %v at %v", moves, at)
	}
}

func TestEachRecentMoveDoublesTheHold(t *testing.T) {
	order := []Candidate{{Name: "near", Figure: 10 * time.Millisecond}, {Name: "far", Figure: 20 * time.Millisecond}}
	var mover Mover
	var now clock.Time
	held := func() time.Duration {
		mover.Reset()
		for start := now; ; now = now.Add(time.Second) {
			if mover.Consider(now, "far", order).Reason != Stay {
				mover.Moved(now)
				return now.Sub(start)
			}
		}
	}
	got := []time.Duration{held(), held(), held()}
	now = now.Add(moveMemory)
	if got, want := append(got, held()), []time.Duration{HoldTime, 2 * HoldTime, 4 * HoldTime, HoldTime}; !slices.Equal(got, want) {
		t.Errorf("held %v, want %v", got, want)
	}
}

func TestAdvantageNeedsBothAShareAndAnAmount(t *testing.T) {
	for _, test := range []struct {
		rival, leader time.Duration
		want          Reason
	}{
		{90 * time.Millisecond, 100 * time.Millisecond, ForLatency},
		{91 * time.Millisecond, 100 * time.Millisecond, Stay},
		{100 * time.Microsecond, 2 * time.Millisecond, Stay},
	} {
		if got := Advantage(Candidate{Figure: test.rival}, Candidate{Figure: test.leader}); got != test.want {
			t.Errorf("%v against %v: got %v, want %v", test.rival, test.leader, got, test.want)
		}
	}
}
