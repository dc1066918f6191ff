package conformance

import (
	"context"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/caucus/caucus"
)

// Only c has figures for the target, and a candidate with none comes last.
func nearestLeads(t *testing.T, g *group) {
	target, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer target.Close()
	g.candidates("a", "b")
	g.stand(g.start("c", func(c *caucus.Config) { c.Near = []string{target.Addr().String()} }))
	g.spread(caucus.DefaultElection, map[string]int{"c": 1})
}

func shardsSpreadAndFailOver(t *testing.T, g *group) {
	for _, name := range []string{"a", "b", "c"} {
		g.standIn(g.start(name), "orders", 12)
	}
	before := g.spread("orders", map[string]int{"a": 4, "b": 4, "c": 4})
	heal := g.cut("c")
	for shard, term := range g.spread("orders", map[string]int{"a": 6, "b": 6}) {
		if was := before[shard]; was.name != "c" && was != term {
			t.Errorf("shard %d moved from %s, which was alive", shard, was.name)
		}
	}
	heal()
	after := g.spread("orders", map[string]int{"a": 4, "b": 4, "c": 4})
	for shard, term := range after {
		eventually(t, "a names each shard's owner", func() bool {
			return g.members["a"].Shards("orders", 12).Owner(shard).Token == term.Token()
		})
	}
}

func checkpointsAreHandedOn(t *testing.T, g *group) {
	for _, name := range []string{"a", "b", "c"} {
		g.standIn(g.start(name, func(c *caucus.Config) { c.Advertise = name + ":8080" }), "billing", 1)
	}
	first := g.next()
	must(t, first.Checkpoint(g.patient(), []byte("first")))
	wantError(t, first.Checkpoint(g.patient(), make([]byte, caucus.MaxCheckpoint+1)), "limit")
	g.cut(first.name)
	second := g.next()
	if saved, err := second.LastCheckpoint(g.patient()); err != nil || string(saved) != "first" {
		t.Errorf("the successor reads %q, with the error %v", saved, err)
	}
	if err := first.Checkpoint(g.patient(), []byte("late")); err == nil {
		t.Error("a term that is over wrote a checkpoint")
	}
	for name, m := range g.members {
		eventually(t, name+" knows how to reach the leader", func() bool {
			return name == first.name || m.Election("billing").Leader().Advertise == second.name+":8080"
		})
	}
}

func countsOfShardsMustAgree(t *testing.T, g *group) {
	a, b, _ := g.start("a"), g.start("b"), g.start("c")
	g.standIn(a, "orders", 4)
	g.spread("orders", map[string]int{"a": 4})
	err := b.Shards("orders", 8).Lead(g.patient(), func(context.Context, *caucus.Term) error { return nil })
	wantError(t, err, "has 4 shards, not 8")
}

func operatorMovesTheLead(t *testing.T, g *group, election string) {
	for i, name := range []string{"a", "b", "c"} {
		g.standIn(g.start(name, withPriority(-i)), election, 1)
	}
	leads := func(name string) *term { return g.spread(election, map[string]int{name: 1})[0] }
	must(t, leads("a").Checkpoint(g.patient(), []byte("keeps the election")))
	client := g.client(election)
	wantError(t, g.operate(func(ctx context.Context) error { return client.DeleteElection(ctx, election) }), "still has candidates")
	g.order(client.Transfer, "c")
	leads("c")
	g.order(client.Drain, "c")
	last := leads("a")
	g.order(client.Undrain, "b")

	var status caucus.Status
	var history caucus.History
	must(t, g.operate(func(ctx context.Context) (err error) {
		if status, err = client.Status(ctx); err == nil {
			history, err = client.History(ctx)
		}
		return err
	}))
	drained := slices.IndexFunc(status.Nodes, func(n caucus.NodeStatus) bool { return n.Drained })
	if status.Leader != "a" || status.Token != last.Token() || drained < 0 || status.Nodes[drained].Name != "c" {
		t.Errorf("the status is %+v", status)
	}
	terms := history.Terms[max(0, len(history.Terms)-2):]
	if len(terms) != 2 || terms[0].Leader != "c" || terms[0].Cause != caucus.CauseTransfer || terms[1].Cause != caucus.CauseDrain {
		t.Errorf("the history is %+v", history.Terms)
	}
}

// A new cluster's first term waits for a lease, here of an hour, and the refusal does not.
func tooManyShardsAreRefused(t *testing.T, s apiServer) {
	g := newGroup(t, s.backend())
	a := g.start("a", withLease(time.Hour))
	g.standIn(a, "orders", 4096)
	eventually(t, "the first election exists", func() bool { return len(a.Status().Elections) == 1 })
	err := a.Shards("more", 1000).Lead(g.patient(), func(context.Context, *caucus.Term) error { return nil })
	wantError(t, err, "no room for the 1000 shards of election more", "180 KiB", "room for 773 more shards")
}
