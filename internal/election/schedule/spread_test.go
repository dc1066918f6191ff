package schedule

import (
	"fmt"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/election/place"
)

func TestColdStartMovesNothingTwice(t *testing.T) {
	w := newWorld(t)
	for i := range 20 {
		w.open(fmt.Sprint("client", i), sticky).stand("e", 1000)
		w.run(10 * ms)
	}
	w.run(burstQuiet)
	w.wantEven(1000)
	w.run(time.Minute)
	w.wantBegun(1000)
	w.wantRest()
}

func TestFarCandidatesThatStandTogetherArePlacedTogether(t *testing.T) {
	w, nodes := newWAN(t)
	w.terms = nil
	// The log's leader is a, so each candidacy arrives half of its round trip to a after the first.
	var elapsed time.Duration
	for _, name := range w.members {
		arrives := time.Duration(regions["a"][name]) * ms / 2
		w.run(arrives - elapsed)
		elapsed = arrives
		nodes[name].stand("orders", 20)
	}
	w.run(time.Minute)
	w.wantBegun(20)
}

func TestLargestElectionIsPlannedInSmallCommands(t *testing.T) {
	w := newWorld(t)
	w.start(election.MaxShards, "a", "b", "c")
	w.run(time.Second) // the world checks each command's size
	w.wantEven(election.MaxShards)
	w.wantBegun(election.MaxShards)
}

func TestNewcomerTakesItsShareAndNoMore(t *testing.T) {
	for _, shards := range []int{2, 7, 64, 257} {
		w := newWorld(t)
		for count := 1; count <= 9; count++ {
			w.open(fmt.Sprint("n", count), sticky).stand("e", shards)
			w.run(time.Second)
			w.wantEven(shards)
			if count > 1 && len(w.terms) > 0 && w.terms[0].cause != pb.Cause_BALANCE {
				t.Fatalf("a shard moved for %v", w.terms[0].cause)
			}
			w.wantBegun(shards / count)
		}
	}
}

func TestDeadHoldersShardsLandEvenlyWithNoPlan(t *testing.T) {
	for _, shards := range []int{5, 64, 257} {
		w := newWorld(t)
		for count := range 7 {
			w.start(shards, fmt.Sprint("n", count))
			w.run(time.Second)
		}
		for _, victim := range []int{3, 0, 6, 5, 1, 2} {
			held := len(w.nodes[victim].running)
			w.terms = nil
			w.nodes[victim].crash()
			for _, n := range w.nodes {
				n.step()
			}
			w.wantEven(shards)
			w.run(time.Second)
			w.wantBegun(held)
		}
	}
}

func TestSlowLeaverCausesNoOtherMoves(t *testing.T) {
	for _, leave := range []func(*node){
		func(n *node) { n.Withdraw(n.w.now, "e") },
		func(n *node) { n.w.drain(n.name, true) },
		func(n *node) { n.change(healthy(false)) },
	} {
		w := newWorld(t)
		a := w.start(60, "a", "b", "c")[0]
		w.run(time.Second)
		w.terms, a.stuck = nil, true
		leave(a)
		w.run(time.Second)
		for _, successor := range []string{"b", "c"} { // the worst order: all of one successor's first
			for _, term := range a.stopping {
				if queue := w.queue("e", term.Shard); queue[2] == successor[0] || queue[3] == successor[0] {
					a.finish(term, nil)
				}
			}
			w.run(time.Second)
		}
		w.wantHoldings(0, 30, 30)
		w.wantBegun(20)
	}
}

func TestShardsGoToTheHighestPriority(t *testing.T) {
	w := newWorld(t)
	w.start(12, "a", "b")
	w.run(time.Minute)
	c, d := w.open("c", priority(1)).stand("e", 12), w.open("d", priority(1)).stand("e", 12)
	w.run(place.HoldTime - ms)
	w.wantHoldings(6, 6, 0, 0)
	w.run(time.Second)
	w.wantHoldings(0, 0, 6, 6)
	w.wantBegun(24)
	c.crash()
	w.run(time.Second)
	w.wantHoldings(0, 0, 12)
	d.crash()
	w.run(time.Second)
	w.wantHoldings(6, 6)
	w.wantBegun(18)
}

func TestPinnedShardsStayAndTheRestMakeRoom(t *testing.T) {
	w := newWorld(t)
	a := w.start(9, "a", "b", "c")[0]
	w.run(time.Second)
	for number := range 5 {
		w.pin("a", number)
	}
	w.run(time.Second)
	w.wantHoldings(5, 2, 2)
	w.pin("b", election.AllShards)
	w.pin("a", 8)
	w.run(time.Second)
	w.wantHoldings(1, 8, 0)
	w.nodes[1].crash()
	w.run(time.Second)
	w.wantEven(9)
	if pins := w.table.Elections["e"].Pins; len(pins) != 1 || pins[8] != "a" || a.running[shard{"e", 8}] == nil {
		t.Fatalf("the pins are %v, want only the one of the node that lives", pins)
	}
}

func TestFewShardsGoToTheBestPlaced(t *testing.T) {
	w := newWorld(t)
	for i, rtt := range []time.Duration{90 * ms, 5 * ms, 70 * ms, 10 * ms} {
		w.open(fmt.Sprint("n", i), nearDB(rtt)).stand("e", 2)
	}
	w.run(time.Second)
	w.wantHoldings(0, 1, 0, 1)
}

func TestGroupIsSpreadAsOneSetAndMovesBetweenRuns(t *testing.T) {
	w := newWorld(t)
	host := func(name string) *node {
		n := w.open(name, sticky)
		for i := range 12 {
			n.standIn(fmt.Sprint("job", i), 1, "cron")
		}
		w.run(time.Second)
		return n
	}
	a := host("a")
	for _, term := range a.running {
		a.SetBusy(w.now, term, true)
	}
	host("b")
	host("c")
	w.wantHoldings(12, 0, 0)
	for _, term := range a.running {
		a.SetBusy(w.now, term, false)
	}
	w.run(time.Second)
	w.wantHoldings(4, 4, 4)
	w.wantBegun(12 + 8)
	a.crash()
	w.run(time.Second)
	w.wantHoldings(6, 6)
	w.wantBegun(4)
}

func TestGroupWhoseHostsHaveDifferentJobs(t *testing.T) {
	w := newWorld(t)
	a, b := w.open("a"), w.open("b")
	for i := range 8 {
		a.standIn(fmt.Sprint("job", i), 1, "cron")
	}
	w.run(time.Second)
	b.standIn("job1", 1, "cron").standIn("job5", 1, "cron")
	w.run(time.Second)
	w.wantHoldings(6, 2)
	w.wantRest()
}

func TestCrowdIsRankedOnlyNowAndThen(t *testing.T) {
	w := newWorld(t)
	for i := range 2 * crowd {
		w.start(4, fmt.Sprint("n", i))
	}
	w.run(time.Second)
	rankings, last := 0, w.scheduler.elections["e"].fit[0]
	for _, n := range w.nodes[:100] {
		n.change(func(p *pb.Profile) { p.Priority++ })
		if w.run(ms); w.scheduler.elections["e"].fit[0] != last {
			rankings, last = rankings+1, w.scheduler.elections["e"].fit[0]
		}
	}
	if want := int(100 * ms / (2 * crowd * restPerCandidate)); rankings < want || rankings > want+1 {
		t.Errorf("%d rankings in 100 ms, want %d", rankings, want)
	}
	// A change that comes while the set rests is not forgotten.
	w.nodes[100].change(func(p *pb.Profile) { p.Priority = 2 })
	if w.run(time.Minute); len(w.nodes[100].running) != 4 {
		t.Errorf("the candidate of the highest priority holds %d shards", len(w.nodes[100].running))
	}
}

func TestNewRoundTripsCostNothingForEachShard(t *testing.T) {
	w := newWorld(t)
	a := w.start(election.MaxShards, "a", "b", "c")[0]
	w.run(time.Second)
	a.change(nearDB(5 * ms))
	a.step()
	w.wantRest() // reading every queue would take more than one call
}
