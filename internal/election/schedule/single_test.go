package schedule

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/election/near"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/vote"
)

func rule(r vote.Rule) func(*pb.Profile) { return func(p *pb.Profile) { p.Rule = uint32(r) } }

func TestBordaWinnerLeadsFirstAndSuccessorsFollowWithoutIt(t *testing.T) {
	w, _ := newWAN(t)
	w.wantTerms("c/ELECTED")
	w.wantQueue("c b d")
	w.wantRest()
}

func TestFirstElectionWaitsForMembersAndTheirFigures(t *testing.T) {
	w, nodes := newWorld(t, "a", "b", "c", "d", "e"), map[string]*node{}
	for _, name := range []string{"e", "a", "d", "b", "c"} {
		nodes[name] = w.open(name, measuring(true))
		w.run(100 * ms)
		nodes[name].stand("e", 1)
		w.run(100 * ms)
	}
	for _, name := range []string{"e", "a", "d", "b", "c"} {
		w.wantTerms("")
		nodes[name].change(inRegion(name), measuring(false))
		w.run(0)
	}
	w.wantTerms("c/ELECTED")
}

func TestFirstElectionWaitsOnlySoLong(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.start(1, "a")
	w.run(time.Second)
	w.open("b", measuring(true)).stand("e", 1)
	w.run(499 * ms)
	w.wantTerms("")
	w.run(ms)
	w.wantBegun(1)
}

func TestNoWait(t *testing.T) {
	t.Run("for a solo node", func(t *testing.T) {
		w := newWorld(t, "a")
		w.open("a", measuring(true)).stand("e", 1)
		w.run(0)
		w.wantTerms("a/ELECTED")
	})
	t.Run("for a new election, though a member is long dead", func(t *testing.T) {
		w, nodes := newWAN(t)
		nodes["e"].crash()
		w.terms = nil
		nodes["a"].stand("lock", 1)
		w.open("client").stand("other", 1)
		w.run(0)
		w.wantTerms("a/ELECTED client/ELECTED")
	})
	t.Run("for a failover to an empty queue, though a member has just restarted", func(t *testing.T) {
		w, nodes := newWAN(t)
		w.terms = nil
		for _, name := range []string{"b", "c", "d"} {
			nodes[name].crash()
		}
		w.open("c", measuring(true)).stand("e", 1)
		w.run(0)
		w.wantBegun(1)
	})
}

func TestRestartOfEveryMemberElectsTheBordaWinnerAgain(t *testing.T) {
	w, nodes := newWAN(t)
	w.wantTerms("c/ELECTED")
	for _, n := range nodes {
		n.kill()
	}
	w.replaceScheduler()
	for _, name := range []string{"e", "a", "d", "b", "c"} {
		w.open(name, inRegion(name)).stand("e", 1)
		w.run(100 * ms)
	}
	for _, name := range w.members {
		nodes[name].end()
	}
	w.run(0)
	w.wantTerms("c/FAILOVER")
	w.wantQueue("c b d")
}

func TestFailoverNeedsNoPlan(t *testing.T) {
	w, nodes := newWAN(t)
	w.terms = nil
	nodes["c"].crash()
	nodes["b"].step()
	w.wantTerms("b/FAILOVER")
	w.run(0)
	w.wantQueue("b d e")
}

func TestHolderIsAskedOnlyOnceTheTargetIsNext(t *testing.T) {
	w, nodes := newWAN(t)
	w.terms = nil
	nodes["b"].silent = true // so it cannot get out of the way
	w.pin("e", election.AllShards)
	w.run(time.Second)
	w.wantQueue("c b! e")
	w.wantTerms("")
	nodes["b"].silent = false
	w.run(0)
	w.wantTerms("e/TRANSFER")
}

func TestBriefSilenceChangesNoQueue(t *testing.T) {
	w, nodes := newWAN(t)
	for _, name := range w.members {
		before := w.plans
		nodes[name].silent = true
		w.table.Changed("e", election.AllShards)
		w.run(700 * ms)
		nodes[name].silent = false
		w.run(time.Minute)
		if w.plans != before {
			t.Fatalf("the silence of %s led to %d plans, and the queue %q", name, w.plans-before, w.queue("e", 0))
		}
	}
	w.wantRest()
}

func TestSilentSessionGetsAClaimOnceItIsBack(t *testing.T) {
	w := newWorld(t)
	a := w.start(1, "a")[0]
	a.step()
	a.silent = true
	w.run(time.Second)
	w.wantQueue("")
	a.silent = false
	w.run(pollEvery)
	w.wantTerms("a/ELECTED")
}

func TestUnfitSessionsGetNoClaims(t *testing.T) {
	w := newWorld(t)
	w.open("sick", healthy(false)).stand("e", 1)
	w.open("witness", func(p *pb.Profile) { p.Witness = true }).stand("e", 1)
	w.open("revoked").stand("e", 1).revoke()
	w.drain("drained", true)
	w.start(1, "drained")
	w.run(time.Minute)
	if w.plans != 0 {
		t.Fatalf("%d plans, and the queue %q", w.plans, w.queue("e", 0))
	}
}

func TestPriorityMustLast(t *testing.T) {
	w := newWorld(t)
	w.open("a", sticky).stand("e", 1)
	w.run(time.Minute)
	b := w.open("b", priority(1)).stand("e", 1)
	w.run(9 * time.Second)
	b.change(healthy(false))
	w.run(time.Second)
	b.change(healthy(true))
	w.run(place.HoldTime - ms)
	w.wantTerms("a/ELECTED")
	w.run(ms)
	w.wantTerms("b/PRIORITY")
	w.wantRest()
}

func TestEachMoveForLatencyDoublesTheNextHold(t *testing.T) {
	w := newWorld(t)
	nodes := []*node{w.open("a", nearDB(10*ms)).stand("e", 1), w.open("b", nearDB(50*ms)).stand("e", 1)}
	w.run(time.Minute)
	w.wantTerms("a/ELECTED")
	move := func(hold time.Duration) {
		t.Helper()
		nodes[0], nodes[1] = nodes[1], nodes[0]
		nodes[0].change(nearDB(10 * ms))
		nodes[1].change(nearDB(50 * ms))
		w.run(hold - ms)
		w.wantTerms("")
		w.run(ms)
		w.wantTerms(nodes[0].name + "/LATENCY")
	}
	move(10 * time.Second)
	move(20 * time.Second)
	w.replaceScheduler()
	move(40 * time.Second)
	w.run(place.MoveMemory)
	move(10 * time.Second)
}

func TestNoMoveForLatency(t *testing.T) {
	for name, c := range map[string]struct {
		holder, rival time.Duration
		sticky        bool
	}{"under a tenth": {100 * ms, 91 * ms, false}, "under 2 ms": {2 * ms, ms / 10, false}, "if sticky": {100 * ms, ms, true}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.open("a", nearDB(c.holder), func(p *pb.Profile) { p.Sticky = c.sticky }).stand("e", 1)
			w.run(time.Second)
			w.open("b", nearDB(c.rival)).stand("e", 1)
			w.run(time.Hour)
			w.wantTerms("a/ELECTED")
		})
	}
}

func TestTargetsReplaceTheMembersAsVoters(t *testing.T) {
	w := newWorld(t, "a", "b", "c", "d", "e")
	for i, rtt := range []time.Duration{220 * ms, 160 * ms, 0, 90 * ms, ms} { // c cannot reach it
		w.open(w.members[i], inRegion(w.members[i]), nearDB(rtt)).stand("e", 1)
	}
	w.run(0)
	w.wantQueue("e d b")
}

func TestSuccessorsFollowALastingChange(t *testing.T) {
	w := newWorld(t)
	w.open("a", nearDB(ms)).stand("e", 1)
	w.open("b", nearDB(20*ms)).stand("e", 1)
	c := w.open("c", nearDB(40*ms)).stand("e", 1)
	w.run(time.Minute)
	c.change(nearDB(10 * ms))
	w.run(reorderHold - ms)
	w.wantQueue("a b c")
	w.run(ms)
	w.wantQueue("a c b")
	w.open("d", nearDB(5*ms)).stand("e", 1) // a newcomer is no noise
	w.run(0)
	w.wantQueue("a d c")
	w.wantRest()
}

func TestADayOfNoiseCausesNoPlans(t *testing.T) {
	w, nodes := newWAN(t)
	random, before, told := rand.New(rand.NewPCG(1, 2)), w.plans, 0
	for range 24 * 60 * 60 / 15 {
		for _, name := range w.members {
			noisy := &pb.Profile{}
			inRegion(name)(noisy)
			for _, trip := range noisy.Members {
				trip.Duration = int64(float64(trip.Duration) * (1 + 0.08*random.NormFloat64()))
			}
			if near.Changed(nodes[name].Profile().Members, noisy.Members) {
				told++
				nodes[name].change(func(p *pb.Profile) { p.Members = noisy.Members })
			}
		}
		w.run(15 * time.Second)
	}
	if told < 1000 || w.plans != before {
		t.Fatalf("%d changes of profile led to %d plans; want many, and none", told, w.plans-before)
	}
}

func TestEquallyPlacedCandidatesShareElections(t *testing.T) {
	w := newWorld(t)
	nodes := []*node{w.open("a", nearDB(ms)), w.open("b", nearDB(2*ms)), w.open("c", nearDB(2*ms)), w.open("far", nearDB(9*ms))}
	for i := range 12 {
		for _, n := range nodes {
			n.stand(fmt.Sprint("job", i), 1)
		}
	}
	w.run(0)
	w.wantHoldings(4, 4, 4, 0)
	nodes[0].crash()
	w.run(0)
	w.wantHoldings(6, 6, 0)
}

func TestLateCandidatesShareTheSuccession(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"a", "b", "c"} {
		n := w.open(name)
		for i := range 12 {
			n.stand(fmt.Sprint("job", i), 1)
		}
		w.run(time.Minute)
	}
	w.wantHoldings(12, 0, 0)
	w.nodes[0].crash()
	w.run(0)
	w.wantHoldings(6, 6)
}

func TestRuleIsTheHoldersOrElseTheOldest(t *testing.T) {
	w := newWorld(t)
	w.open("b", nearDB(50*ms), rule(vote.LowestID)).stand("e", 1)
	w.open("a", nearDB(50*ms), rule(vote.Mean)).stand("e", 1)
	w.open("c", nearDB(ms), rule(vote.Mean)).stand("e", 1)
	w.run(time.Minute)
	w.wantTerms("a/ELECTED c/LATENCY")
}

func TestSessionsThatShareANameAreTwoCandidates(t *testing.T) {
	w := newWorld(t)
	twins := w.start(1, "pod", "pod")
	w.run(0)
	w.wantQueue("pod pod")
	w.pin("pod", election.AllShards)
	w.run(time.Minute)
	twins[0].crash()
	w.run(time.Minute)
	w.wantTerms("pod/ELECTED pod/FAILOVER")
	if w.table.Elections["e"].Pin(0) != "pod" {
		t.Fatal("the pin ended, though the node still has a session")
	}
}

func TestFailingWorkGoesToTheBack(t *testing.T) {
	w := newWorld(t)
	favourite := w.open("a", priority(9)).stand("e", 1)
	w.start(1, "b", "c")
	w.run(0)
	favourite.fail()
	w.run(place.HoldTime)
	w.wantTerms("a/ELECTED b/RESIGNED a/PRIORITY")
	favourite.fail()
	w.run(time.Minute - ms)
	w.wantQueue("c b a")
	w.run(place.HoldTime)
	w.wantTerms("c/RESIGNED")
	w.run(ms)
	w.wantTerms("a/PRIORITY")
}

func TestDemotedNodeLeadsIfNobodyElseCan(t *testing.T) {
	w := newWorld(t)
	a := w.start(1, "a")[0]
	for range 3 {
		w.run(0)
		a.fail()
	}
	w.run(0)
	w.wantBegun(4)
}

func TestDrain(t *testing.T) {
	w, nodes := newWAN(t, sticky)
	w.terms = nil
	w.drain("b", true)
	w.drain("c", true)
	w.run(0)
	w.wantTerms("d/DRAIN")
	w.leaving, w.touched = "d", true
	nodes["e"].crash()
	w.run(0)
	w.wantTerms("a/DRAIN")
	w.drain("a", true)
	w.run(0)
	w.wantQueue("") // even with no successor
	w.drain("b", false)
	w.run(0)
	w.wantTerms("b/DRAIN")
}

func TestOperatorsMoveWaitsForBusyWork(t *testing.T) {
	for cause, order := range map[string]func(*world){
		"TRANSFER": func(w *world) { w.pin("b", election.AllShards) },
		"DRAIN":    func(w *world) { w.drain("a", true) },
	} {
		w := newWorld(t)
		a := w.start(1, "a")[0]
		w.run(0)
		a.SetBusy(w.now, a.running[shard{"e", 0}], true)
		w.open("b", priority(1)).stand("e", 1)
		w.run(time.Minute)
		w.wantTerms("a/ELECTED")
		order(w)
		w.run(time.Minute)
		w.wantTerms("")
		a.SetBusy(w.now, a.running[shard{"e", 0}], false)
		w.run(0)
		w.wantTerms("b/" + cause)
	}
}

func TestWindingSessionIsGivenNothing(t *testing.T) {
	w, nodes := newWAN(t)
	w.terms = nil
	nodes["c"].stuck = true
	nodes["c"].Wind(w.now, &pb.Reason{Cause: pb.Cause_RESIGNED})
	w.run(time.Minute)
	w.wantQueue("c b d a")
	nodes["c"].stuck = false
	w.run(time.Minute)
	w.wantTerms("b/RESIGNED")
	w.wantQueue("b d a")
}

func TestPinEndsOnceAnotherHasTakenOver(t *testing.T) {
	for _, newScheduler := range []bool{false, true} {
		w, nodes := newWAN(t, sticky)
		w.pin("e", election.AllShards)
		w.run(time.Second)
		if nodes["e"].kill().revoke(); newScheduler {
			w.replaceScheduler()
		}
		w.run(time.Second)
		if w.table.Elections["e"].Pin(0) != "e" {
			t.Fatal("the pin ended before another took over")
		}
		nodes["e"].end()
		w.run(0)
		w.open("e", inRegion("e")).stand("e", 1)
		w.run(time.Minute)
		if last := w.terms[len(w.terms)-1]; last.cause != pb.Cause_FAILOVER || w.table.Elections["e"].Pin(0) != "" {
			t.Fatalf("the pin outlived its node; the last term is %v", last)
		}
	}
}

func TestPinSurvivesARestartOfTheWholeCluster(t *testing.T) {
	w, nodes := newWAN(t)
	w.pin("e", election.AllShards)
	w.run(time.Minute)
	w.terms = nil
	for _, n := range nodes {
		n.kill()
	}
	w.replaceScheduler()
	w.run(time.Second)
	for _, name := range w.members[:4] {
		w.open(name, inRegion(name)).stand("e", 1)
	}
	w.run(time.Second)
	for _, name := range w.members {
		nodes[name].end()
	}
	w.run(time.Minute)
	w.open("e", inRegion("e")).stand("e", 1)
	w.run(0)
	w.wantTerms("b/FAILOVER e/TRANSFER")
}

func TestElectionsThatHaveGoneAreForgotten(t *testing.T) {
	w := newWorld(t)
	a := w.open("a")
	for i := range 100 {
		a.standIn(fmt.Sprint("lock", i), 1+i%3, []string{"", "jobs"}[i%2])
	}
	w.run(time.Second)
	for i := range 100 {
		a.Withdraw(w.now, fmt.Sprint("lock", i))
	}
	w.run(time.Second)
	if s := w.scheduler; len(s.elections)+len(s.groups)+len(s.total)+len(s.timers)+len(s.ready) > 0 {
		t.Fatalf("the scheduler keeps %+v", s)
	}
}
