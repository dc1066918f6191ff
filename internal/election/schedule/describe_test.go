package schedule

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/vote"
)

func (w *world) describe() *Description { return Describe(w.input(), "e") }

func (w *world) wantWhy(want string) {
	w.Helper()
	if got := w.describe().Why; got != want {
		w.Errorf("why:\n got %s\nwant %s", got, want)
	}
}

func relayed(to string) func(*pb.Profile) {
	return func(p *pb.Profile) {
		for _, trip := range p.Members {
			trip.Relayed = trip.Relayed || trip.To == to
		}
	}
}

func TestWhyUnderEachRule(t *testing.T) {
	for r, want := range map[vote.Rule]string{
		vote.Borda:    "c leads because it wins by the borda rule, with a score of 10 against 9 for b. Its mean round trip is 76.2 ms, against 81.2 ms for b.",
		vote.Mean:     "c leads because it wins by the mean rule: its mean round trip is 76.2 ms, against 81.2 ms for b.",
		vote.Quorum:   "b leads because it wins by the quorum rule: its quorum round trip is 60.0 ms, against 65.0 ms for c.",
		vote.LowestID: "a leads because its name comes first, by the lowest-id rule.",
		vote.Plurality: "c leads because it ties with b by the plurality rule, and wins the tie: " +
			"its mean round trip is 76.2 ms, against 81.2 ms for b.",
	} {
		w, _ := newWAN(t, rule(r))
		w.wantWhy(want)
	}
	w, _ := newWAN(t, rule(vote.Random))
	w.wantWhy(w.terms[0].node + " leads because it won the random draw.")
}

func TestWhyWithACutLink(t *testing.T) {
	w, nodes := newWAN(t)
	nodes["c"].change(relayed("e"))
	w.run(time.Minute)
	w.wantWhy("c leads because it won the last election. It lacks a direct link to 1 of the members, so b would win the next, but a move would gain too little.")
	nodes["c"].finish(nodes["c"].running[shard{"e", 0}], nil)
	w.run(time.Minute)
	w.wantWhy("b leads because c has lost a direct link, and among the rest it wins by the borda rule, with a score of 9 against 7 for d. " +
		"Its mean round trip is 81.2 ms, against 95.0 ms for d.")
}

func TestWhyAReturnIsHeldBack(t *testing.T) {
	w := newWorld(t)
	best := w.open("a", nearDB(10*ms)).stand("e", 1)
	w.open("b", nearDB(50*ms)).stand("e", 1)
	for range 3 {
		w.run(time.Minute)
		best.crash()
		w.run(time.Second)
		best = w.open("a", nearDB(10*ms)).stand("e", 1)
	}
	w.run(15 * time.Second)
	w.wantWhy("b leads until a has stayed better placed for 40 s, which is at least 25 s from now. " +
		"Its mean round trip to the targets is 50.0 ms, against 10.0 ms for a. " +
		"The wait is longer than 10 s because the lead has moved for latency 2 times in the last 30 minutes.")
	w.terms = nil
	w.run(25*time.Second - ms)
	w.wantTerms("")
	w.run(ms)
	w.wantTerms("a/LATENCY")
}

func TestWhyAsThingsChange(t *testing.T) {
	w := newWorld(t)
	a := w.open("a", healthy(false), sticky, nearDB(50*ms), func(p *pb.Profile) { p.HealthDetail = "disk full" }).stand("e", 1)
	w.run(0)
	w.wantWhy("Nobody leads, because no candidate is fit: a fails its health check (disk full).")
	a.change(healthy(true))
	w.run(0)
	w.wantWhy("a leads because it is the only candidate.")
	b := w.open("b", nearDB(5*ms)).stand("e", 1)
	w.run(time.Minute)
	w.wantWhy("a leads because its work is not moved for latency alone, though b is better placed. Its mean round trip to the targets is 50.0 ms, against 5.00 ms for b.")
	b.change(priority(2))
	w.run(0)
	w.wantWhy("a leads until b, which has a higher priority, has stayed fit for 10 s.")
	a.stuck = true
	w.run(place.HoldTime)
	w.wantWhy("a leads until its work has stopped, and then hands over to a higher priority.")
	a.stuck = false
	w.run(0)
	w.wantWhy("b leads because it has the highest priority, 2.")
	b.fail()
	w.run(place.HoldTime)
	b.fail()
	w.run(time.Second)
	w.wantWhy("a leads because the work of every other candidate keeps failing. " +
		"b is at the back for another 59 s, because its work has failed 2 times in a row (no such table).")
	if until := w.describe().Candidates[1].DemotedUntil; !until.Equal(w.input().Wall.Add(59 * time.Second)) {
		t.Errorf("b is demoted until %v", until)
	}
	w.pin("a", election.AllShards)
	w.wantWhy("a leads because the lead was transferred to it.")
	a.kill()
	w.wantWhy("a is out of reach. Nobody else can lead until its lease has run out.")
}

func TestWhyShardsAreWhereTheyAre(t *testing.T) {
	w := newWorld(t)
	nodes := w.start(8, "a", "b", "c")
	w.run(time.Second)
	w.wantWhy("The 8 shards are spread evenly over the 3 fit candidates.")
	nodes[0].change(priority(-1))
	w.run(time.Minute)
	w.wantWhy("The 8 shards are spread evenly over the fit candidates with the highest priority, 0.")
	if c := w.describe().Candidates; c[0].Holds != 4 || c[2].Holds != 0 {
		t.Errorf("the candidates are %+v", c)
	}
}

func TestBallotsShowTheFiguresThatTheyRestOn(t *testing.T) {
	w, nodes := newWAN(t)
	// a measures 200 ms to b, and b 60 ms to a. The vote goes by the mean of the two.
	nodes["a"].change(func(p *pb.Profile) { p.Members[0].Duration, p.Clients = int64(200*ms), 3 })
	w.run(0)
	ballots := w.describe().Ballots
	for _, ballot := range ballots {
		if !slices.IsSortedFunc(ballot.Choices, func(a, b place.Choice) int { return cmp.Compare(a.RoundTrip, b.RoundTrip) }) {
			t.Errorf("the ballot of %s contradicts its figures: %v", ballot.Voter, ballot.Choices)
		}
	}
	if second, clients := ballots[0].Choices[1], ballots[1]; second.Name != "b" || second.RoundTrip != 130*ms || clients.Weight != 3 || clients.Choices[0].Name != "a" {
		t.Errorf("the ballots at a are %+v", ballots[:2])
	}
}

func TestDeadNodesAreNotNextInLineAndRaiseTheQuorum(t *testing.T) {
	w, nodes := newWAN(t)
	nodes["b"].kill()
	d := w.describe()
	if last := d.Candidates[4]; strings.Join(d.Successors, " ") != "d" || last.Unfit != Silent || *d.Candidates[0].QuorumRTT == 65*ms {
		t.Errorf("with b dead: %+v", d)
	}
	nodes["a"].kill()
	nodes["e"].kill()
	if c := w.describe().Candidates[0]; c.QuorumRTT != nil || c.MeanRTT == nil {
		t.Errorf("with no quorum: %+v", c)
	}
}
