package election

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/caucus/caucus/internal/election/electionpb"
)

func TestNextToken(t *testing.T) {
	for _, c := range []struct {
		last  uint64
		stamp int64
		want  uint64
	}{{5, 100, 100}, {100, 100, 101}, {100, 7, 101}, {5, -1, 6}, {5, 1<<52 - 1, 1<<52 - 1}, {5, 1 << 52, 6}} {
		if got := NextToken(c.last, c.stamp); got != c.want {
			t.Errorf("NextToken(%d, %d) = %d, want %d", c.last, c.stamp, got, c.want)
		}
	}
}

func TestRepeatedOpenMakesOneSession(t *testing.T) {
	f := newFixture(t)
	for range 2 {
		f.apply(&pb.Command{Kind: &pb.Command_Open{Open: &pb.Open{Key: 7}}})
	}
	if len(f.Sessions) != 1 || f.SessionWithKey(7).ID != 1 || f.Ended(1) || !f.Ended(2) || f.Ended(3) {
		t.Fatalf("the sessions are %v", f.SessionIDs())
	}
}

func TestOperationsApplyOnceAndInOrder(t *testing.T) {
	f := newFixture(t)
	a := f.candidate("a")
	send := func(first uint64, values ...string) string {
		batch := &pb.Batch{Session: uint64(a), FirstSerial: first}
		for _, value := range values {
			batch.Operations = append(batch.Operations, write(1, value))
		}
		f.batch(batch)
		return string(f.Elections["e"].Shards[0].Checkpoint.GetValue())
	}
	if early, first, overlapping, late := send(3, "y"), send(2, "x"), send(2, "x", "y"), send(2, "x"); early != "" || first != "x" || overlapping != "y" || late != "y" {
		t.Fatalf("the checkpoint read %q, %q, %q and %q", early, first, overlapping, late)
	}
}

func TestOnlyCandidatesGetClaimsAndOnlyOwnersGiveThemUp(t *testing.T) {
	f := newFixture(t)
	a, b, outsider := f.candidate("a"), f.candidate("b"), f.open("c")
	f.append(a, outsider, 99, b)
	f.do(b, release(1, nil))
	f.do(a, begin(2, pb.Cause_ELECTED))
	f.wantQueue("a1 b2")
	f.do(a, release(1, nil))
	f.wantQueue("b2")
}

func TestRevocationRemovesNoClaim(t *testing.T) {
	f := newFixture(t)
	a, b := f.candidate("a"), f.candidate("b")
	f.append(a, b, a)
	f.apply(&pb.Command{Kind: &pb.Command_Revoke{Revoke: uint64(a)}})
	f.wantQueue("a1 b2 a3")
	f.end(a)
	f.wantQueue("b2")
}

func TestCopiesAgreeWhenOneRunsAheadOfTheLog(t *testing.T) {
	var queues []string
	for _, ahead := range []bool{false, true} {
		f := newFixture(t)
		a, b, c := f.candidate("a"), f.candidate("b"), f.candidate("c")
		if f.append(a, b); ahead {
			f.Release(a, release(1, nil))
			f.Expel(b, nil)
			f.wantQueue("")
		}
		f.append(b, c)
		f.do(a, release(1, nil))
		f.end(b)
		queues = append(queues, fmt.Sprint(f.Elections["e"].Shards[0].Queue, f.LastToken))
	}
	if queues[0] != queues[1] {
		t.Fatal(queues)
	}
}

func TestStaleAskKeepsTheCause(t *testing.T) {
	f := newFixture(t)
	f.append(f.candidate("a"))
	f.ask(1, pb.Cause_DRAIN)
	f.ask(1, pb.Cause_NONE)
	if claim := f.Elections["e"].Shards[0].Queue[0]; claim.AskedFor != pb.Cause_DRAIN {
		t.Fatalf("%+v", claim)
	}
}

func TestLimitsAreRefusedByName(t *testing.T) {
	f := newFixture(t)
	a := f.candidate("a")
	refused := func(op *pb.Operation, want string) {
		t.Helper()
		if got := f.do(a, op).Refusal; !strings.Contains(got, want) {
			t.Errorf("the refusal is %q, want one with %q", got, want)
		}
	}
	refused(stand("e", 2), "has 1 shards, not 2")
	refused(stand("none", 0), "from 1 to 4096")
	refused(stand("many", MaxShards+1), "from 1 to 4096")
	for i := range MaxTotalShards / MaxShards {
		f.do(a, stand(fmt.Sprint(i), MaxShards))
	}
	refused(stand("last", MaxShards), "limit of 100000 shards")
	for range MaxClients {
		f.open("client")
	}
	if err := f.CheckOpen(&pb.Open{}); len(f.Sessions) != MaxClients || err == nil || f.CheckOpen(&pb.Open{Member: true}) != nil {
		t.Errorf("%d sessions, and then %v", len(f.Sessions), err)
	}
	if f.end(a); f.CheckOpen(&pb.Open{}) != nil || f.shards != 0 {
		t.Error("an ended session still counts against the limits")
	}
}

func TestElectionLastsWhileItHasCandidatesOrACheckpoint(t *testing.T) {
	f := newFixture(t)
	a := f.candidate("a")
	if f.do(a, withdraw()); f.Elections["e"] != nil {
		t.Fatal("an unused election is kept")
	}
	f.do(a, stand("e", 1))
	f.do(a, write(1, "cursor"))
	remove := Order{Verb: Delete, Election: "e"}
	if _, _, err := f.Obey(remove, nil); err == nil {
		t.Fatal("an election with a candidate may be deleted")
	}
	f.apply(&pb.Command{Kind: &pb.Command_Delete{Delete: "e"}})
	if f.end(a); f.Elections["e"] == nil {
		t.Fatal("the checkpoint is lost")
	}
	command, _, _ := f.Obey(remove, nil)
	f.apply(command)
	if _, done, _ := f.Obey(remove, nil); !done {
		t.Fatal("the election was not deleted")
	}
}

func TestEarlyFailuresDemoteForADoublingTime(t *testing.T) {
	f := newFixture(t)
	a := f.candidate("a")
	run := func(lasted time.Duration, shards int) (demoted time.Duration) {
		f.stamp = max(f.stamp, f.Elections["e"].Failures["a"].GetUntil()) + lasted.Microseconds()
		for range shards {
			f.do(a, release(0, &pb.Release{Failed: true, Lasted: int64(lasted)}))
		}
		return time.Duration(max(0, f.Elections["e"].Failures["a"].GetUntil()-f.stamp)) * time.Microsecond
	}
	got := []time.Duration{run(time.Second, 8), run(time.Second, 8), run(time.Second, 1), run(time.Second, 1), run(time.Minute, 1), run(time.Second, 1)}
	if want := []time.Duration{0, time.Minute, 2 * time.Minute, 4 * time.Minute, 0, 0}; !slices.Equal(got, want) {
		t.Fatalf("demoted for %v, want %v", got, want)
	}
}

func TestTransferIsDoneOnlyOnceTheNodeLeads(t *testing.T) {
	f := newFixture(t)
	a, b := f.candidate("a"), f.candidate("b")
	f.append(a, b)
	order, heard := Order{Verb: Pin, Node: "b", Election: "e", Shard: AllShards}, func(SessionID) bool { return false }
	if _, _, err := f.Obey(order, func(SessionID) bool { return true }); err == nil || !strings.Contains(err.Error(), "out of reach") {
		t.Fatalf("a transfer to a silent node: %v", err)
	}
	command, _, _ := f.Obey(order, heard)
	f.apply(command)
	f.do(a, release(1, nil))
	if command, done, err := f.Obey(order, heard); command != nil || done || err != nil {
		t.Fatalf("before the term began: %v, %v, %v", command, done, err)
	}
	f.stamp++
	f.do(b, begin(2, pb.Cause_TRANSFER))
	if _, done, _ := f.Obey(order, heard); !done {
		t.Fatal("it is not done")
	}
}

func TestDrainIsDoneOnlyOnceTheNodeHasNoClaim(t *testing.T) {
	f := newFixture(t)
	a := f.candidate("a")
	f.append(a)
	if _, _, err := f.Obey(Order{Verb: Drain, Node: "typo"}, nil); err == nil {
		t.Fatal("an unknown node may be drained")
	}
	command, _, _ := f.Obey(Order{Verb: Drain, Node: "a"}, nil)
	f.apply(command)
	_, early, _ := f.Obey(Order{Verb: Drain, Node: "a"}, nil)
	f.do(a, release(1, nil))
	if _, done, _ := f.Obey(Order{Verb: Drain, Node: "a"}, nil); early || !done {
		t.Fatalf("done was %v with a claim, and %v without", early, done)
	}
}

func TestHistoryIsBoundedAndEndsEachTerm(t *testing.T) {
	f := newFixture(t)
	a := f.candidate("a")
	f.do(a, stand("quiet", 1))
	f.do(a, &pb.Operation{Election: "quiet", Token: 1, Kind: &pb.Operation_Begin{}})
	for token := range uint64(2 * HistoryOfElection) {
		f.stamp++
		f.do(a, begin(token+2, pb.Cause_ELECTED))
	}
	terms := slices.Collect(f.History.All())
	if last := len(terms) - 1; last != HistoryOfElection || terms[0].Election != "quiet" || terms[1].Ended != terms[2].Began || terms[last].Ended != 0 {
		t.Fatalf("%d terms, from %v", len(terms), terms[:3])
	}
	for i := range HistoryLength + 1 {
		f.History.begin(&pb.Term{Election: fmt.Sprint(i), Session: uint64(a)})
	}
	f.end(a)
	terms = slices.Collect(f.History.All())
	if len(terms) != HistoryLength || len(f.History.byElection) != HistoryLength || terms[0].Ended == 0 {
		t.Fatalf("%d terms of %d elections, from %v", len(terms), len(f.History.byElection), terms[0])
	}
}
