package hosted_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/hosted"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %q, want something with %q", got, want)
	}
}

// operator starts a node as an operator's command does, and waits until it knows who is alive.
func (w *world) operator() *process {
	p := w.start("operator", func(c *hosted.Config) { c.Profile = &pb.Profile{Healthy: true, Witness: true} })
	p.event(func() { p.machine.Follow(election.Everything, true) })
	w.until("the operator has caught up", 8*time.Second, func() bool { return p.snapshot().CaughtUp })
	return p
}

func (w *world) wantLeader(name, node string, cause pb.Cause) *work {
	w.t.Helper()
	w.until(node+" leads", time.Minute, func() bool { return w.owner(name, 0) != nil && w.owner(name, 0).p.name == node })
	k := w.owner(name, 0)
	if got := k.p.leaders[shardID{name, 0}]; got.Cause != cause {
		w.fail("%s leads for the cause %v, not %v", node, got.Cause, cause)
	}
	return k
}

func TestPriorityNeedsNoPeers(t *testing.T) {
	eachElection(t, func(w *world, name string) {
		w.start("a").stand(name, 1)
		w.start("b", withPriority(1)).stand(name, 1)
		w.wantLeader(name, "b", pb.Cause_ELECTED)
		w.run(time.Minute)
		favourite := w.start("c", withPriority(2)).stand(name, 1)
		w.wantLeader(name, "c", pb.Cause_PRIORITY)
		favourite.crash()
		w.stays(w.wantLeader(name, "b", pb.Cause_FAILOVER), time.Minute)
	})
}

func TestLeadFollowsTheTargetWithNoPeers(t *testing.T) {
	near := func(roundTrip time.Duration) *pb.Profile {
		return &pb.Profile{Healthy: true, Targets: []*pb.RoundTrip{{To: "db:5432", Duration: int64(roundTrip), Weight: 1}}}
	}
	eachElection(t, func(w *world, name string) {
		a := w.start("a", func(c *hosted.Config) { c.Profile = near(80 * time.Millisecond) }).stand(name, 1)
		b := w.start("b", func(c *hosted.Config) { c.Profile = near(time.Millisecond) }).stand(name, 1)
		w.stays(w.wantLeader(name, "b", pb.Cause_ELECTED), time.Minute)
		a.event(func() { a.machine.Offer(near(time.Millisecond)) })
		b.event(func() { b.machine.Offer(near(80 * time.Millisecond)) })
		w.wantLeader(name, "a", pb.Cause_LATENCY)
	})
}

// Without the ballots of w1 and w2, b would win.
func TestPeerThatStandsForNothingStillVotes(t *testing.T) {
	places := map[string]int{"a": 0, "b": 100, "c": 200, "w1": 210, "w2": 220}
	eachElection(t, func(w *world, name string) {
		for _, node := range []string{"a", "b", "c"} {
			profile := &pb.Profile{Healthy: true}
			for _, other := range slices.Sorted(maps.Keys(places)) {
				if other != node {
					trip := time.Duration(max(places[node]-places[other], places[other]-places[node])) * time.Millisecond
					profile.Members = append(profile.Members, &pb.RoundTrip{To: other, Duration: int64(trip)})
				}
			}
			w.start(node, func(c *hosted.Config) { c.Profile = profile }).stand(name, 1)
		}
		w.stays(w.wantLeader(name, "c", pb.Cause_ELECTED), time.Minute)
	})
}

func TestNoTermEndsForADeadFavourite(t *testing.T) {
	eachElection(t, func(w *world, name string) {
		first := w.fleet(name, 2)
		favourite := w.start("c", withPriority(1)).stand(name, 1)
		w.run(time.Second)
		favourite.crash()
		w.stays(first, time.Minute)
		if sessions := len(first.p.snapshot().Table.Sessions); sessions != 2 {
			w.fail("there are %d sessions", sessions)
		}
	})
}

func TestWholeFleetDiesAndOneComesBack(t *testing.T) {
	eachElection(t, func(w *world, name string) {
		first := w.fleet(name, 8)
		for len(w.processes) > 0 {
			w.processes[0].crash()
		}
		start, p := w.now, w.start("z").stand(name, 1)
		// It notices one death, then all the others together, and not each in turn.
		if took := w.next(name, first).began - start; took > p.snapshot().Lease+10*time.Second {
			w.fail("it took %v", took)
		}
	})
}

func TestOperatorsOrders(t *testing.T) {
	eachElection(t, func(w *world, name string) {
		w.start("a", withPriority(1)).stand(name, 1)
		b, c := w.start("b").stand(name, 1), w.start("c").stand(name, 1)
		w.wantLeader(name, "a", pb.Cause_ELECTED)
		operator := w.operator()
		give := func(verb election.Verb, node string) error {
			return operator.order(election.Order{Verb: verb, Node: node, Election: name, Shard: election.AllShards})
		}
		wantText(w.t, give(election.Pin, "nobody"), `no node named "nobody"`)
		wantText(w.t, give(election.Drain, "nobody"), `no node named "nobody"`)
		wantText(w.t, give(election.AddMember, "d"), "an engine stores no members")
		wantText(w.t, give(election.Delete, ""), "still has candidates")

		must(w.t, give(election.Pin, "b"))
		w.stays(w.wantLeader(name, "b", pb.Cause_TRANSFER), time.Minute)
		must(w.t, give(election.Unpin, ""))
		w.wantLeader(name, "a", pb.Cause_PRIORITY)

		c.crash()
		if w.run(10 * time.Second); give(election.Pin, "c") == nil {
			w.fail("the lead was transferred to a dead node")
		}
		must(w.t, give(election.Drain, "a"))
		w.processes[0].quit()
		w.start("a", withPriority(1)).stand(name, 1)
		w.stays(w.wantLeader(name, b.name, pb.Cause_DRAIN), time.Minute)
		must(w.t, give(election.Undrain, "a"))
		w.wantLeader(name, "a", pb.Cause_PRIORITY)
	})
}

func TestDrainingAPinnedHolderBeginsOneTerm(t *testing.T) {
	eachElection(t, func(w *world, name string) {
		first, operator := w.fleet(name, 2), w.operator()
		other := map[string]string{"a": "b", "b": "a"}[first.p.name]
		for round := range 10 {
			w.latency = time.Duration(1+round*round) * time.Millisecond
			for _, verb := range []election.Verb{election.Pin, election.Drain, election.Undrain} {
				must(w.t, operator.order(election.Order{Verb: verb, Node: other, Election: name, Shard: election.AllShards}))
				w.run(w.upTo(time.Second))
			}
		}
		w.run(10 * time.Second)
		for i, k := range w.terms[1:] {
			if k.p == w.terms[i].p {
				w.fail("%s had two terms in a row", k.p.name)
			}
		}
	})
}

func TestHolderFindsDeadCandidatesAndLeavesTheLivingAlone(t *testing.T) {
	bothKinds(t, func(w *world) {
		w.server.narrowRights = true
		first, revisions := w.fleet(election.Default, 5), w.server.revisions
		if w.stays(first, 10*time.Minute); w.server.confirms && w.server.revisions != revisions {
			w.fail("an idle election made %d writes", w.server.revisions-revisions)
		}
		for _, p := range slices.Clone(w.processes) {
			if p != first.p {
				w.run(w.upTo(time.Minute))
				p.crash()
				if w.stays(first, 70*time.Second); len(first.p.snapshot().Table.Sessions) != len(w.processes) {
					w.fail("%s is still listed", p.name)
				}
			}
		}
	})
}

func TestOperatorSeesTheDeadAndDeletesTheirElection(t *testing.T) {
	eachElection(t, func(w *world, name string) {
		first := w.fleet(name, 3)
		holderIsSilent := func() bool {
			operator, revisions := w.operator(), w.server.revisions
			defer operator.crash()
			if w.run(20 * time.Second); w.server.confirms && w.server.revisions != revisions {
				w.fail("looking wrote something")
			}
			snapshot := w.operator().snapshot()
			return snapshot.Silent(snapshot.Table.Holder(&snapshot.Table.Elections[name].Shards[0]).ID)
		}
		if holderIsSilent() {
			w.fail("%s is taken for dead", first.p.name)
		}
		for len(w.processes) > 0 {
			w.processes[0].crash()
		}
		if !holderIsSilent() {
			w.fail("%s is taken for alive", first.p.name)
		}
		operator := w.operator()
		must(w.t, operator.order(election.Order{Verb: election.Delete, Election: name}))
		if operator.snapshot().Table.Elections[name] != nil {
			w.fail("the election is still there")
		}
	})
}

func TestDefaultElectionNeedsTheRightsToOneRecord(t *testing.T) {
	bothKinds(t, func(w *world) {
		w.server.narrowRights = true
		first := w.fleet(election.Default, 2)
		first.p.stand("billing", 1)
		w.stays(first, time.Minute)
		wantText(w.t, first.p.refused["billing"], errDenied.Error())
		if snapshot := first.p.snapshot(); !snapshot.Connected {
			w.fail("it is waiting: %s", snapshot.Waiting)
		}
		must(w.t, w.operator().order(election.Order{Verb: election.Drain, Node: first.p.name}))
		w.next(election.Default, first)
	})
}

// Kubernetes' API server refuses everyone for a moment after it starts, until it has read its roles.
func TestCandidateOutlastsARefusalAfterARestart(t *testing.T) {
	bothKinds(t, func(w *world) {
		first := w.fleet("billing", 1)
		w.server.downUntil, w.server.narrowRights = w.now+time.Minute, true
		if w.run(2 * time.Minute); first.p.refused["billing"] != nil {
			w.fail("it has given up: %v", first.p.refused["billing"])
		}
		wantText(w.t, errors.New(first.p.snapshot().Waiting), errDenied.Error())
		w.server.narrowRights = false
		w.until("a new term begins", 5*time.Second, func() bool { return len(w.terms) > 1 })
	})
}

func TestOneProcessIsOneSessionInBothTables(t *testing.T) {
	w := newWorld(t, 1, false)
	w.start("a").stand(election.Default, 1).stand("orders", 2)
	w.start("b").stand(election.Default, 1)
	w.start("c").stand("orders", 2)
	w.run(30 * time.Second)
	table := w.operator().snapshot().Table
	terms := 0
	for range table.History.All() {
		terms++
	}
	if len(table.Sessions) != 3 || len(table.Elections) != 2 || terms != 3 {
		t.Errorf("there are %d sessions, %d elections and %d terms", len(table.Sessions), len(table.Elections), terms)
	}
}

// The record is as small as Kubernetes allows, and the checkpoints do not compress.
func TestFullTableRefusesGrowthAndStillFailsOver(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, false)
	for i := range 4 {
		w.start(fmt.Sprint("n", i)).stand("orders", election.MaxShards)
	}
	w.until("every shard has an owner", time.Minute, func() bool { return len(w.terms) >= election.MaxShards })
	w.processes[0].stand("more", election.MaxShards)
	var refusal error
	saved, random := 0, rand.NewChaCha8([32]byte{})
	for _, p := range w.processes {
		p.event(func() {
			for _, k := range w.terms {
				if k.p != p {
					continue
				}
				value := make([]byte, 20)
				_, _ = random.Read(value)
				p.machine.Participant(k.Term).ReadCheckpoint(k.Term, func(election.Saved, error) {})
				p.machine.Participant(k.Term).WriteCheckpoint(k.Term, value, func(_ election.Saved, err error) {
					if err == nil {
						saved++
					} else {
						refusal = err
					}
				})
			}
		})
	}
	w.run(5 * time.Second)
	wantText(t, w.processes[0].refused["more"], "no room for the 4096 shards of election more")
	wantText(t, refusal, "no room for a checkpoint of election orders")
	w.processes[0].crash()
	w.until("the shards have new owners", time.Minute, func() bool { return len(w.terms) >= election.MaxShards*5/4 })
	if w.run(5 * time.Second); saved == 0 || !w.processes[0].snapshot().Connected {
		t.Errorf("%d checkpoints were saved, and the node says %q", saved, w.processes[0].snapshot().Waiting)
	}
	t.Logf("%d checkpoints were saved, and the record has up to %d bytes", saved, w.server.largest)
}
