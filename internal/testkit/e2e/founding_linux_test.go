package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// onDirectory returns the arguments of a command that works on a stopped node's data directory.
func (c *cluster) onDirectory(verb, name string) []string {
	return slices.Concat([]string{verb, "--name", name, "--data-dir", name}, c.access())
}

func (c *cluster) recoverFrom(name string) (stdout string) {
	c.Helper()
	return c.call("recover", "--name", name, "--data-dir", name)
}

func (c *cluster) wipe(names ...string) {
	c.Helper()
	for _, name := range names {
		c.must(os.RemoveAll(c.path(name)))
	}
}

// admit adds a member and starts it.
func (c *cluster) admit(name string) {
	c.Helper()
	c.call("member", "add", name+"="+c.address(name, 0))
	c.peers[name] = c.address(name, 0)
	c.start(name, idle)
}

// expectFailure waits for a node to exit by itself, with a reason in its log.
func (c *cluster) expectFailure(name, reason string) {
	c.Helper()
	c.awaitText(name+".log", reason)
	c.nodes[name].expectExit(125)
	c.must(os.Remove(c.path(name + ".log")))
}

func TestAPairFoundsOnlyAfterInit(t *testing.T) {
	t.Parallel()
	for _, initialised := range [][]string{{"a"}, {"b"}, {"a", "b"}} {
		t.Run(strings.Join(initialised, "+"), func(t *testing.T) {
			c := newCluster(t, "a", "b")
			c.listens = true
			c.start("a", idle)
			c.start("b", idle)
			c.awaitStatusText("caucus init")
			c.awaitText("a.log", "caucus init")
			c.refused(1, "in use", c.onDirectory("init", "a")...)
			if terms := c.terms(); len(terms) > 0 {
				t.Fatalf("it founded by itself: %v", terms)
			}
			for _, name := range initialised {
				c.nodes[name].stop()
				c.found(name)
				c.start(name, idle)
			}
			c.settled()
			c.nodes["b"].kill()
			c.refused(1, "already joined", c.onDirectory("init", "b")...)
		})
	}
}

func TestWipedFounderWithItsOldCommandLineRejoins(t *testing.T) {
	c := newCluster(t, "a")
	alone := c.access()
	c.startAll(idle)
	c.admit("b")
	c.admit("c")
	first := c.settled()
	c.nodes["a"].kill()
	c.wipe("a")
	c.start("a", idle, alone...)
	c.call("status", "--wait", "--timeout", patience.String())
	c.expectMembers("a", "b", "c")

	now := c.termAfter(term{token: first.token - 1})
	c.call("transfer", "b")
	c.nodes["b"].kill() // so that the next term needs its vote
	c.termAfter(now, "a", "c")
}

// loseMajority kills a and b, and stops c, whose job had the last term.
func (c *cluster) loseMajority() (last term) {
	c.startAll(idle)
	c.call("transfer", "c")
	last = c.termAfter(term{}, "c")
	c.nodes["a"].kill()
	c.nodes["b"].kill()
	c.nodes["c"].stop()
	return last
}

func TestRecoveryKeepsThePinAndRetiresOldMembers(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	last := c.loseMajority()
	said := c.recoverFrom("c")
	for _, want := range []string{"your word", "(a, b)", "longest lease", "empty data directories"} {
		if !strings.Contains(said, want) {
			t.Errorf("recover did not say %q: %s", want, said)
		}
	}
	c.start("c", idle)
	recovered := c.termAfter(last, "c")
	if pin := c.status().Pin; pin != "c" {
		t.Errorf("the pin is %q", pin)
	}

	c.start("a", idle)
	c.start("b", idle)
	c.expectFailure("a", "replaced by 'caucus recover'")
	c.expectFailure("b", "replaced by 'caucus recover'")
	c.refused(1, "replaced by 'caucus recover'", c.onDirectory("recover", "a")...)

	// They stay out even when the new cluster is not there to tell them.
	c.nodes["c"].stop()
	c.start("a", idle)
	c.expectFailure("a", "replaced by 'caucus recover'")

	c.wipe("a", "b")
	c.startAll(idle)
	now := c.termAfter(recovered, "c")
	c.nodes["c"].kill()
	c.termAfter(now, "a", "b")
}

func TestOldMembersStopWhenTheyMeetAClusterFoundedAgain(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	last, all := c.loseMajority(), c.access()
	c.wipe("c")
	delete(c.peers, "a")
	delete(c.peers, "b")
	c.found("c")
	c.start("c", idle, "--lease", longLease)
	founded := c.termAfter(last, "c")
	c.start("a", idle, all...)
	c.start("b", idle, all...)
	c.expectFailure("a", "founded after this node's")
	c.expectFailure("b", "founded after this node's")
	if now := c.settled(); now != founded {
		t.Errorf("%+v followed %+v", now, founded)
	}
}

func TestRecoverRefusesWhileTheClusterRuns(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	first := c.startAll(idle)
	follower := c.others(first.node)[0]
	c.nodes[follower].stop()
	if status, _, stderr := c.caucus(c.onDirectory("recover", follower)...); status != 1 || !strings.Contains(stderr, "still runs") {
		t.Fatalf("status %d: %s", status, stderr)
	}
	c.start(follower, idle)
	c.settled()
}

func TestRecoverRefusesWhileAClusterWithNoLeaderRuns(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	for _, name := range c.names() {
		c.serve(name)
	}
	c.call("status", "--wait")
	c.nodes["c"].stop()
	c.call("drain", "a") // an order is done only once the other two have a leader for their log
	_, other, _ := c.caucus("keygen")
	c.write("other-secret", other)
	for secret, want := range map[string]string{"secret": "the old cluster still runs", "other-secret": "has another secret"} {
		if status, _, stderr := c.caucus(append(c.onDirectory("recover", "c"), "--secret-file", secret)...); status != 1 || !strings.Contains(stderr, want) {
			t.Errorf("with %s: status %d: %s", secret, status, stderr)
		}
	}
}
