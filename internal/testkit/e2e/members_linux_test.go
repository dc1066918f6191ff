package e2e

import (
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caucus/caucus"
)

func (c *cluster) expectMembers(want ...string) {
	c.Helper()
	var names []string
	for _, node := range c.status().Nodes {
		names = append(names, node.Name)
	}
	if slices.Sort(names); !slices.Equal(names, want) {
		c.Errorf("the members are %v, want %v", names, want)
	}
}

func (c *cluster) awaitStatusText(want string) {
	c.Helper()
	c.eventually("status to say "+want, func() bool {
		_, stdout, _ := c.caucus(append([]string{"status"}, c.access()...)...)
		return strings.Contains(stdout, want)
	})
}

func TestNamesMayPointAtNewAddresses(t *testing.T) {
	c := newCluster(t)
	var moved atomic.Int32
	c.serveDNS(func(node string) string { return c.address(node, int(moved.Load())) })
	c.peers = map[string]string{"a": "a.test:" + port, "b": "b.test:" + port, "c": "c.test:" + port}
	first := c.startAll(idle)
	for _, node := range c.nodes {
		node.stop()
	}
	moved.Store(1)
	c.startAll(idle)
	c.termAfter(first)
}

func TestPeersMayGiveNewAddresses(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	first := c.startAll(idle)
	for name, node := range c.nodes {
		node.kill()
		c.peers[name] = c.address(name, 1)
	}
	c.startAll(idle)
	c.termAfter(first)
}

func TestFoundingWaitsForEveryMemberAndSaysSo(t *testing.T) {
	c := newCluster(t, "a", "b", "zebra")
	c.listens = true
	c.start("a", idle)
	c.start("b", idle)
	c.eventually("status to name who is missing", func() bool {
		status, stdout, _ := c.caucus(append([]string{"status"}, c.access()...)...)
		why, _, _ := strings.Cut(stdout, "\n")
		return status == 0 && strings.HasPrefix(why, "No leader") && strings.Contains(why, "zebra")
	})
	if status, _, stderr := c.caucus(append([]string{"status", "--wait", "--timeout", "1s"}, c.access()...)...); status != 1 || len(c.terms()) > 0 {
		t.Errorf("--wait gave %d, %q, and the terms are %v", status, stderr, c.terms())
	}
	c.start("zebra", idle)
	if status := c.status("--wait"); !status.Ready || status.Leader == "" {
		t.Errorf("--wait returned %+v", status)
	}
}

func TestWaitIsNotSatisfiedByAMemberThatHasJustDied(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	follower := c.others(c.startAll(idle).node)[0]
	c.nodes[follower].kill()
	if status, stdout, _ := c.caucus(append([]string{"status", "--wait", "--timeout", "3s"}, c.access()...)...); status != 1 {
		t.Errorf("status %d: %s", status, stdout)
	}
	c.awaitStatusText("Every link to " + follower + " is dead")
}

func TestTwoSitesStayJoinedThroughAThird(t *testing.T) {
	c := newCluster(t, "a", "b", "c", "d", "e")
	network, first := c.startAllSwitched(idle, "--lease", "2s")
	network.cut("a", "c", "d")
	network.cut("b", "c", "d")
	c.awaitStatusText("between a and c is dead: relayed through e")
	time.Sleep(2 * lease)
	if now := c.settled(); now != first {
		t.Errorf("%+v followed %+v", now, first)
	}
}

func TestDeadHostIsReplaced(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.startAll(idle)
	c.nodes["c"].kill()
	c.awaitRole("c", caucus.RoleUnreachable)
	c.refused(1, "majority", append([]string{"member", "remove", "b"}, c.access()...)...)
	c.refused(1, "not a member", append([]string{"member", "remove", "x"}, c.access()...)...)
	c.call("member", "remove", "c")
	delete(c.peers, "c")
	c.call("member", "add", "d="+c.address("d", 0))
	c.peers["d"] = c.address("d", 0)
	c.start("d", idle)
	now := c.settled()
	c.expectMembers("a", "b", "d")

	// The survivor has no majority without the new member, whom its --peers never named.
	c.nodes[now.node].kill()
	c.termAfter(now, c.others(now.node)...)
}

func TestRemovedLeaderStopsItsJob(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	first := c.startAll(idle)
	c.call("member", "remove", first.node)
	c.termAfter(first, c.others(first.node)...)
	c.expectMembers(c.others(first.node)...)
}

func TestWipedMemberRejoinsByItself(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	wiped := c.startAll(idle).node
	c.nodes[wiped].kill()
	c.must(os.RemoveAll(c.path(wiped)))
	c.start(wiped, idle)
	c.call("status", "--wait")
	c.expectMembers("a", "b", "c")

	now := c.settled()
	c.nodes[now.node].kill() // so that the next election needs its vote
	c.termAfter(now)
}

func TestTokensRiseAfterEveryDiskIsWiped(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	first := c.startAll(idle)
	for name, node := range c.nodes {
		node.stop()
		c.must(os.RemoveAll(c.path(name)))
	}
	c.startAll(idle)
	c.termAfter(first)
}

func TestSecretRotatesWithNoOutage(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	old, fresh := strings.TrimSpace(c.read("secret")), caucus.NewSecret()
	c.write("old", old)
	now := c.startAll(idle, "--lease", longLease)
	for _, secrets := range [][]string{{old, fresh}, {fresh, old}, {fresh}} {
		c.write("secret", secrets...)
		for _, name := range append(c.others(now.node), now.node) {
			c.nodes[name].stop()
			if name == now.node {
				now = c.termAfter(now)
				c.expectCause(now, caucus.CauseResigned)
			}
			c.start(name, idle, "--lease", longLease)
			c.awaitRole(name, caucus.RoleCandidate)
			if running := c.settled(); running != now {
				t.Fatalf("restarting %s ended %+v", name, now)
			}
		}
	}
	c.refused(1, "secret", slices.Concat([]string{"status"}, c.access(), []string{"--secret-file", "old"})...)
}

func TestStrangersAreNotLetIn(t *testing.T) {
	t.Parallel()
	for cause, flags := range map[string][]string{"secret": {"--secret-file", "other"}, "cluster": {"--cluster", "other"}} {
		t.Run(cause, func(t *testing.T) {
			c := newCluster(t, "a", "b", "c")
			c.write("other", caucus.NewSecret())
			c.startAll(idle)
			c.refused(1, cause, slices.Concat([]string{"status"}, c.access(), flags)...)
			c.nodes["c"].stop()
			c.must(os.Remove(c.path("c.log")))
			c.start("c", idle, append(flags, "--data-dir", "stranger", "--priority", "9")...)
			c.awaitText("c.log", cause)
			c.awaitRole("c", caucus.RoleUnreachable)
			c.termAfter(term{}, "a", "b")
		})
	}
}

func TestTransfer(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.start("a", idle)
	c.start("b", idle)
	c.start("c", idle, "--witness")
	first := c.settled()
	other := map[string]string{"a": "b", "b": "a"}[first.node]
	c.awaitRole(other, caucus.RoleCandidate)
	c.refused(1, "witness", append([]string{"transfer", "c"}, c.access()...)...)
	c.call("transfer", other)
	c.expectCause(c.termAfter(first, other), caucus.CauseTransfer)
	if status := c.status(); status.Pin != other {
		t.Errorf("the pin is %q", status.Pin)
	}
	if stdout := c.call("transfer", "--auto", "--json"); strings.Contains(stdout, `"pin"`) || !strings.Contains(stdout, `"leader"`) {
		t.Errorf("after --auto: %s", stdout)
	}
}
