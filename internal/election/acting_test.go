package election

import (
	"errors"
	"testing"
	"time"

	pb "github.com/caucus/caucus/internal/election/electionpb"
)

func TestEveryEarlierClaimMustBeOver(t *testing.T) {
	f := newFixture(t)
	a, b := f.process("a"), f.process("b")
	f.append(a.id, a.id, b.id)
	a.observe()
	// The release of a's second claim says nothing of its first, on which it acts.
	f.ask(2, pb.Cause_NONE)
	a.observe()
	a.flush()
	b.observe()
	f.wantQueue("a1 b3")
	a.want("begin 1")
	b.want()
}

func TestReleasedClaimNeverStartsAgain(t *testing.T) {
	f, a, _ := pair(t)
	stale := f.view()
	a.finish()
	a.Observe(f.now, stale)
	a.want()

	// Nor does it once the process has forgotten the election, and stands afresh.
	a.Withdraw(f.now, "e")
	if a.Needs("e") {
		t.Fatal("the election is not forgotten")
	}
	a.Stand(f.now, "e", &pb.Candidacy{Shards: 1})
	a.Observe(f.now, stale)
	a.flush()
	a.Observe(f.now, stale)
	a.want()
}

func TestWithdrawalEndsClaimsThatTheProcessNeverSaw(t *testing.T) {
	f := newFixture(t)
	a, b := f.process("a"), f.process("b")
	f.append(a.id, b.id)
	stale := f.view()
	a.Withdraw(f.now, "e")
	a.Stand(f.now, "e", &pb.Candidacy{Shards: 1})
	a.flush()
	b.observe()
	a.Observe(f.now, stale)
	b.want("begin 2")
	a.want()
}

func TestTermWaitsForALeaseWithMoreThanTheStopTime(t *testing.T) {
	f := newFixture(t)
	a := f.process("a")
	a.wait(lease - stopTime)
	f.append(a.id)
	a.observe()
	if a.want(); !a.starved || !a.Queued() {
		t.Fatal("it does not ask for a lease")
	}
	a.renew()
	a.want("begin 1")
}

func TestLapse(t *testing.T) {
	f, a, _ := pair(t)
	deadline := a.term.Deadline()
	a.wait(lease - stopTime - 1)
	a.want()
	a.wait(1)
	a.want("stop FAILOVER")
	f.now = deadline // with no tick, as after a pause
	if a.renew(); a.term.Deadline() != deadline || a.Acting() {
		t.Fatal("a renewal revived a term whose deadline had passed")
	}
	// Until its work returns, the process can use no claim.
	f.append(a.id)
	a.observe()
	a.flush()
	f.wantQueue("b2")
	paused := f.Elections["e"].Candidates[a.id].Paused
	a.finish()
	if a.flush(); !paused || f.Elections["e"].Candidates[a.id].Paused {
		t.Fatal("the candidacy is not paused for just as long as the work runs")
	}
}

func TestHandoverKeepsTheLeaseUntilTheWorkHasStopped(t *testing.T) {
	f, a, b := pair(t)
	f.ask(1, pb.Cause_NONE)
	a.observe()
	a.want()
	f.ask(1, pb.Cause_PRIORITY)
	a.observe()
	a.want("stop PRIORITY")
	for range 4 {
		a.wait(lease / 2)
		a.renew()
	}
	a.flush()
	f.wantQueue("a1 b2")
	if a.finish(); a.term.Deadline() > f.now {
		t.Fatal("a released term may still act")
	}
	a.flush()
	b.renew()
	b.observe()
	if b.want("begin 2"); b.Leader("e", 0).Cause != pb.Cause_PRIORITY {
		t.Fatalf("%+v", b.Leader("e", 0))
	}
}

func TestRenewalsCountOnlyForTheGrace(t *testing.T) {
	f, a, _ := pair(t)
	a.Withdraw(f.now, "e")
	a.want("stop RESIGNED")
	began := f.now
	for a.Acting() && f.now.Sub(began) < time.Minute {
		a.renew()
		a.wait(50 * ms)
	}
	if kept := a.term.Deadline().Sub(began); kept < grace || kept > grace+lease || f.now < a.term.Deadline() {
		t.Fatalf("the term was kept for %v, and released after %v", kept, f.now.Sub(began))
	}
}

func TestUnhealthyProcessGetsOnlyWhatIsLeftOfTheLease(t *testing.T) {
	f, a, b := pair(t)
	deadline := a.term.Deadline()
	a.Offer(f.now, &pb.Profile{HealthDetail: "disk full"})
	a.want("stop HEALTH")
	a.wait(lease / 2)
	a.renew()
	a.wait(lease / 2)
	a.flush()
	b.renew()
	b.observe()
	if b.want("begin 2"); a.term.Deadline() != deadline || b.Leader("e", 0).Detail != "disk full" {
		t.Fatalf("the deadline moved by %v, and the leader is %+v", a.term.Deadline().Sub(deadline), b.Leader("e", 0))
	}
}

func TestHolderThatIsOvertakenStopsAtOnce(t *testing.T) {
	f, a, _ := pair(t)
	f.end(a.id)
	a.observe()
	if a.want("stop FAILOVER", "cut"); a.term.Deadline() > f.now {
		t.Fatal("the term may still act")
	}
}

func TestBusyWorkDelaysAMoveButNotAWithdrawal(t *testing.T) {
	f, a, _ := pair(t)
	a.SetBusy(f.now, a.term, true)
	f.ask(1, pb.Cause_BALANCE)
	a.observe()
	if a.want(); a.SetBusy(f.now, a.term, false) {
		t.Fatal("the term may go on")
	}
	a.want("stop BALANCE")

	f, a, _ = pair(t)
	a.SetBusy(f.now, a.term, true)
	f.ask(1, pb.Cause_DRAIN)
	a.observe()
	a.want()
	a.Withdraw(f.now, "e")
	a.want("stop RESIGNED")
}

func TestFailureIsRecordedAsValidText(t *testing.T) {
	f, a, _ := pair(t)
	a.Finish(f.now, a.term, errors.New("bad \xff byte"))
	a.Finish(f.now, a.term, errors.New("a repeat"))
	a.flush()
	if failure := f.Elections["e"].Failures["a"]; failure.GetCount() != 1 || failure.Detail != "bad  byte" {
		t.Fatal(failure)
	}
}

func TestWindPausesAndBeginsNothing(t *testing.T) {
	f, a, b := pair(t)
	b.Wind(f.now, resigned)
	b.flush()
	f.wantQueue("a1")
	a.Wind(f.now, resigned)
	f.append(a.id)
	a.observe()
	a.finish()
	a.flush()
	if a.want("stop RESIGNED"); a.Acting() || a.Queued() || !f.Elections["e"].Candidates[b.id].Paused {
		t.Fatal("a session that winds down still takes part")
	}
}

func TestNewSessionInheritsNeitherLeaseNorClaims(t *testing.T) {
	f, a, _ := pair(t)
	old := a.term
	a.Close(f.now, Lapsing)
	a.want("stop FAILOVER", "cut")
	a.finish()
	a.reopen("a")
	a.observe()
	if a.want(); old.Deadline() > f.now || a.Queued() || f.Elections["e"].Candidates[a.id] == nil {
		t.Fatal("the new session is not a fresh candidate")
	}
}

func TestAnotherCountOfShardsNeverLeads(t *testing.T) {
	f := newFixture(t)
	a := f.process("a")
	f.append(a.id)
	a.Stand(f.now, "e", &pb.Candidacy{Shards: 8})
	a.observe()
	a.flush()
	a.want("refused: election e has 1 shards, not 8; to change that, stop all its candidates and delete it")
}

func TestLeaderIsKnownOnlyWhileConnected(t *testing.T) {
	_, a, b := pair(t)
	if a.leader != "a" || b.leader != "" {
		t.Fatalf("cut off, a names %q and b %q", a.leader, b.leader)
	}
	if b.SetConnected(true); b.leader != "a" {
		t.Fatalf("connected, b names %q", b.leader)
	}
}
