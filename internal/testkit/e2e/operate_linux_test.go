package e2e

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/caucus/caucus"
)

func (c *cluster) serve(name string) {
	c.Helper()
	c.launch(name, c.command(context.Background(), slices.Concat([]string{"serve", "--name", name, "--data-dir", name}, c.access())...))
}

func (c *cluster) awaitHolders(want map[string]int) {
	c.Helper()
	c.eventually("the shards to be spread", func() bool {
		elections := c.tryStatus().Elections
		return len(elections) == 1 && maps.Equal(elections[0].Holders, want)
	})
}

func TestOperatingShardsAmongClients(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	for _, name := range c.names() {
		c.serve(name)
	}
	c.call("status", "--wait")
	// The clients are sidecars. Their long ride-out keeps a busy machine from moving any shard.
	orders := []string{"--election", "orders", "--shards", "4", "--ride-out", "20s"}
	c.join("x", append(orders, "--advertise", "x.test:80")...)
	c.join("y", orders...)
	c.awaitHolders(map[string]int{"x": 2, "y": 2})
	c.awaitStatusText("x (2), y (2)")
	c.refused(125, "has 4 shards, not 5", "run", "--join", c.peers["b"], "--secret-file", "secret", "--election", "orders", "--shards", "5")
	c.refused(1, "still has candidates", append([]string{"election", "delete", "orders"}, c.access()...)...)

	c.call("transfer", "x", "--election", "orders", "--shard", "3")
	if owner := c.status("--election", "orders").Owners[3]; owner.Leader != "x" || owner.Pin != "x" || owner.Advertise != "x.test:80" {
		t.Errorf("after the transfer: %+v", owner)
	}
	c.call("transfer", "--auto", "--election", "orders")
	c.call("drain", "x")
	c.awaitHolders(map[string]int{"y": 4})

	// The drain and the history outlive a restart of every node.
	for _, name := range []string{"x", "y", "a", "b", "c"} {
		c.nodes[name].stop()
	}
	for _, name := range c.names() {
		c.serve(name)
	}
	c.join("x", orders...)
	c.join("y", orders...)
	c.awaitRole("x", caucus.RoleDrained)
	c.awaitHolders(map[string]int{"y": 4})
	var history caucus.History
	_, stdout, _ := c.caucus("history", "--json", "--join", c.peers["c"], "--secret-file", "secret")
	c.must(json.Unmarshal([]byte(stdout), &history))
	drained := func(term caucus.TermRecord) bool { return term.Cause == caucus.CauseDrain && term.Leader == "y" }
	if text := c.call("history", "--election", "orders"); !slices.ContainsFunc(history.Terms, drained) || !strings.Contains(text, "drain") {
		t.Errorf("the history is %+v, and in text:\n%s", history, text)
	}
	c.call("undrain", "x")
	c.awaitHolders(map[string]int{"x": 2, "y": 2})
}
