package cli

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/vote"
)

func TestWaitOutlastsAReadinessThatIsStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ask := func(context.Context) (caucus.Status, error) {
			status := caucus.Status{Leader: "a", Connected: true}
			switch time.Since(began) / time.Second {
			case 1:
				status.Nodes = []caucus.NodeStatus{{Name: "b", Role: caucus.RoleUnreachable}}
			case 2:
				return status, errors.New("no member answered")
			case 3:
				status.Connected, status.Missing, status.Why = false, "this node has not caught up yet", "a leads."
			default:
				status.Ready = true
			}
			return status, nil
		}
		var progress strings.Builder
		status, err := awaitReady(t.Context(), ask, &progress)
		if took := time.Since(began); err != nil || !status.Ready || took < 4*time.Second+readyFor(status) {
			t.Errorf("returned %+v, %v after %v", status, err, took)
		}
		if want := "waiting: b is unreachable\nwaiting: no member answered\nwaiting: this node has not caught up yet\n"; progress.String() != want {
			t.Errorf("said %q, want %q", progress.String(), want)
		}
	})
}

func TestStatusText(t *testing.T) {
	var out strings.Builder
	err := printStatus(&out, caucus.Status{
		Leader: "a", Token: 17, Why: "a leads for a reason.", Succession: []string{"b"}, Lease: 1010, RideOut: 750, StopTime: 90, Shards: 1, Node: "a", Cluster: "blue",
		Nodes: []caucus.NodeStatus{
			{Name: "a", Role: caucus.RoleLeader, Score: new(2.5), MeanRTT: 12, QuorumRTT: 10},
			{Name: "b", Role: caucus.RoleCandidate, Rule: vote.Mean, Trouble: "its disk is stalled"},
			{Name: "c", Role: caucus.RoleWitness},
			{Name: "d", Address: "10.0.0.4:7420", Role: caucus.RoleUnreachable},
		},
		Links: []caucus.LinkStatus{
			{From: "a", To: "b", State: caucus.LinkDirect, RTT: 10},
			{From: "a", To: "c", State: caucus.LinkRelayed, RTT: 14, Via: []string{"b"}},
			{From: "a", To: "d", State: caucus.LinkDead},
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	rest := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"a leads for a reason. Token 17 Lease 1010 ms Rides out 750 ms, with 90 ms to stop Succession b",
		"a - leader 0 2.5 12.00 ms 10.00 ms - b - candidate 0 - - - 10.00 ms",
		"b: its disk is stalled. b has --rule mean, but borda is in force",
		"Every link to d is dead. The link between a and c is dead: relayed through b, in 14.00 ms.",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("no %q in its place in:\n%s", want, out.String())
		}
	}
	if rest != "" {
		t.Errorf("it goes on with %q", rest)
	}
}

func TestStatusTextOfShards(t *testing.T) {
	status := caucus.Status{
		Why: "A reason.", Node: "a", Cluster: "blue", Shards: 5, Drained: []string{"gone"},
		Totals:    caucus.Totals{Elections: 5000, Shards: 5004, Clients: 300},
		Elections: []caucus.ElectionStatus{{Name: "orders", Shards: 5, Holders: map[string]int{"x": 4}, Candidates: 2}},
		Nodes:     []caucus.NodeStatus{{Name: "x", Client: true, Role: caucus.RoleLeader, Held: 4, Unhealthy: "full\x1b[2J\nforged"}},
	}
	text := func() string {
		var out strings.Builder
		if err := printStatus(&out, status); err != nil {
			t.Fatal(err)
		}
		return strings.Join(strings.Fields(out.String()), " ")
	}
	expect := func(wants ...string) {
		for _, want := range wants {
			if !strings.Contains(text(), want) {
				t.Errorf("no %q in %q", want, text())
			}
		}
	}
	expect("x (client) leader 0 - - - 4", "orders x (4) 5 1 2", "x is unhealthy: full [2J forged.", "undrain': gone.", "1 of 5000 elections", "1 of 300 clients")
	for shard, leader := range []string{"x", "x", "x", "", "x"} {
		status.Owners = append(status.Owners, caucus.ShardStatus{Shard: shard, Leader: leader})
	}
	expect("(nobody) 3 1 0 x 0-2, 4 4 0")
}
