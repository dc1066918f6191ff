package e2e

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"
)

func TestMemberThatMissedTwoChangesElectsWithTheNewcomer(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	original := c.access()
	c.startAll(idle)
	c.nodes["c"].kill()
	c.admit("d")
	c.awaitText("d.log", "gained its vote")
	c.call("member", "remove", "b")
	c.nodes["b"].stop()
	delete(c.peers, "b")
	c.call("transfer", "a")
	last := c.termAfter(term{}, "a")
	c.nodes["a"].kill()
	c.start("c", idle, original...)
	// d may begin on what is left of its lease, but only a majority can commit a transfer.
	c.eventually("a transfer to c", func() bool {
		status, _, _ := c.caucus(append([]string{"transfer", "c"}, c.access()...)...)
		return status == 0
	})
	c.termAfter(last, "c")
	c.expectMembers("a", "c", "d")
}

func TestRemovedNodeSaysHowToComeBack(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.startAll(idle)
	c.call("member", "remove", "c")
	for _, wiped := range []bool{false, true} {
		c.nodes["c"].stop()
		c.must(os.Remove(c.path("c.log")))
		if wiped {
			c.wipe("c")
		}
		c.start("c", idle)
		c.awaitText("c.log", "caucus member add c="+c.peers["c"])
	}
	c.call("member", "add", "c="+c.peers["c"])
	c.call("status", "--wait", "--timeout", patience.String())
	c.expectMembers("a", "b", "c")
}

func TestRemovedNodeComesBackWithItsOldDirectory(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.startAll(idle)
	c.call("member", "remove", "c")
	c.awaitText("c.log", "caucus member add")
	c.call("member", "add", "c="+c.peers["c"])
	c.call("status", "--wait", "--timeout", patience.String())
	c.expectMembers("a", "b", "c")
	now := c.settled()
	c.nodes[now.node].kill()
	c.termAfter(now)
}

func TestRemovingAPinnedLeaderHandsOver(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.start("a", idle)
	c.start("b", idle, "--priority", "9")
	c.start("c", idle)
	c.settled()
	c.call("transfer", "b")
	pinned := c.termAfter(term{}, "b")
	c.call("member", "remove", "b")
	c.termAfter(pinned, "a", "c")
	c.expectMembers("a", "c")
	c.eventually("the pin to end", func() bool { return c.status().Pin == "" })
	// It still runs, and would be the favourite if it could stand.
	c.refused(1, `"b"`, append([]string{"transfer", "b"}, c.access()...)...)
}

// Any of the three may lead the log, so each takes its turn to die.
func TestRemovalIsKnownToANewMajorityWhenItReturns(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{"a", "b", "c"} {
		t.Run(victim, func(t *testing.T) {
			c := newCluster(t, "a", "b", "c", "d")
			c.startAll(idle)
			c.call("transfer", victim)
			last := c.termAfter(term{}, victim)
			c.nodes["d"].kill()
			c.call("member", "remove", "d")
			c.nodes[victim].kill()
			c.termAfter(last, c.others(victim)...)
		})
	}
}

var large = flag.Bool("large", false, "run the test of 64 members, which wants the machine to itself")

func TestLargestClusterRecoversFromARestartOfItsLargestMinority(t *testing.T) {
	if !*large {
		t.Skip("-large is not set")
	}
	c := newSerialCluster(t)
	c.defaults, c.listens = true, true
	c.useAllThreads()
	for i := range 64 {
		c.peers[fmt.Sprintf("m%02d", i)] = fmt.Sprintf("%s%d:%s", c.subnet, i+1, port)
	}
	began := time.Now()
	first := c.startAll(idle)
	t.Log("founded in", time.Since(began))

	restarted := c.others(first.node)[:30]
	restarted = append(restarted, first.node)
	began = time.Now()
	for _, name := range restarted {
		c.must(c.nodes[name].cmd.Process.Kill())
	}
	for _, name := range restarted {
		c.nodes[name].expectExit(-1)
		c.start(name, idle)
	}
	next := c.termAfter(first)
	t.Log("a job ran again within", time.Since(began))
	now := c.settled()
	t.Log("every member voted again within", time.Since(began), "after", len(c.terms())-1, "changes of leader")

	// With 31 of the others gone, a majority takes every member that restarted.
	others := 0
	for _, name := range c.names() {
		if others < 31 && !slices.Contains(restarted, name) {
			c.nodes[name].kill()
			others++
		}
	}
	c.call("transfer", restarted[0])
	c.termAfter(term{token: max(next.token, now.token) - 1}, restarted[0])
}
