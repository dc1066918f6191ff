package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/caucus/caucus"
)

// deafTree is a child, a grandchild and an orphan in its own session, all deaf to SIGTERM.
const deafTree = `trap '' TERM
sh -c 'sleep 600 & wait' &
(setsid sleep 600 &)
echo "grown $CAUCUS_TOKEN" >> tree
wait`

func (c *cluster) awaitTree(t term) { c.awaitText("tree", fmt.Sprint("grown ", t.token)) }

func TestOneJobRunsThroughEveryFault(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.listens = true
	c.useAllThreads()
	now := c.startAll(idle)
	for _, end := range []func(*process){(*process).kill, (*process).stop} {
		end(c.nodes[now.node])
		c.termAfter(now, c.others(now.node)...)
		c.start(now.node, idle)
		now = c.settled()
	}

	c.nodes[now.node].signal(syscall.SIGSTOP)
	c.termAfter(now, c.others(now.node)...)
	c.nodes[now.node].signal(syscall.SIGCONT)
	now = c.settled()

	for _, node := range c.nodes {
		node.kill()
	}
	c.startAll(idle)
	c.termAfter(now)
}

func TestPausedNodeLosesItsTreeAndRejoinsAsAFollower(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	first := c.startAll(deafTree)
	c.awaitTree(first)
	c.nodes[first.node].signal(syscall.SIGSTOP)
	time.Sleep(3 * lease)
	c.termAfter(first, c.others(first.node)...)
	c.nodes[first.node].signal(syscall.SIGCONT)
	c.awaitText(first.node+".log", "command killed")
	c.awaitRole(first.node, caucus.RoleCandidate)
}

func TestKillingTheNodeOrItsGuardKillsTheTree(t *testing.T) {
	t.Parallel()
	for name, victim := range map[string]func(*cluster, term) int{
		"node":          func(c *cluster, t term) int { return c.nodes[t.node].cmd.Process.Pid },
		"process group": func(c *cluster, t term) int { return -c.nodes[t.node].cmd.Process.Pid },
		"guard":         func(_ *cluster, t term) int { return t.guard },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "a", "b", "c")
			first := c.startAll(deafTree)
			c.awaitTree(first)
			c.must(syscall.Kill(victim(c, first), syscall.SIGKILL))
			c.termAfter(first)
		})
	}
}

func TestCutOffNodeLosesItsTree(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	network, first := c.startAllSwitched(deafTree)
	c.awaitTree(first)
	network.cut(first.node, c.others(first.node)...)
	c.termAfter(first, c.others(first.node)...)
}

func TestCutOffJobWritesNothingAfterItsSuccessor(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	network, first := c.startAllSwitched(`trap '' TERM; while :; do echo $CAUCUS_TOKEN >> ticks; sleep 0.01; done`)
	c.awaitText("ticks", fmt.Sprint(first.token))
	network.cut(first.node, c.others(first.node)...)
	next := c.termAfter(first, c.others(first.node)...)
	c.awaitText("ticks", strings.Repeat(fmt.Sprintln(next.token), 10))
	if _, after, _ := strings.Cut(c.read("ticks"), fmt.Sprint(next.token)); strings.Contains(after, fmt.Sprint(first.token)) {
		t.Error("the old job wrote after the new one")
	}
}

func TestPlannedStopKeepsTheLeaseForTheGrace(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	// The job needs longer than a lease to stop.
	first := c.startAll(`trap 'sleep 3; echo finished > work; exit' TERM; echo "grown $CAUCUS_TOKEN" >> tree; sleep 600 & wait`, "--lease", "2s")
	c.awaitTree(first)
	c.nodes[first.node].stop()
	if c.read("work") == "" {
		t.Error("the job was not left to finish")
	}
	c.termAfter(first)
}

func TestJobIsKilledAfterTheGraceAndTheLeaseReleased(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	first := c.startAll(deafTree, "--grace", "200ms", "--lease", "5s")
	c.awaitTree(first)
	c.nodes[first.node].stop()
	c.expectCause(c.termAfter(first), caucus.CauseResigned)
}

func TestExitStatusIsTheCommandsAndTheLeaseIsReleased(t *testing.T) {
	t.Parallel()
	for end, status := range map[string]int{"exit 0": 0, "exit 7": 7, "kill -KILL $$": 137} {
		t.Run(end, func(t *testing.T) {
			c := newCluster(t, "a", "b", "c")
			first := c.startAll(`until [ -e $CAUCUS_TOKEN ]; do sleep 0.05; done; `+end, "--lease", "5s")
			c.write(fmt.Sprint(first.token))
			c.nodes[first.node].expectExit(status)
			c.expectCause(c.termAfter(first), caucus.CauseResigned)
		})
	}
}

func TestUnhealthyLeaderHandsOver(t *testing.T) {
	t.Parallel()
	for name, symptom := range map[string]string{"fails": "exit 1", "missing": "no-such-check", "hangs": "sleep 600 & echo $! >> hung; wait"} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "a", "b", "c")
			var flags []string
			if name != "hangs" { // beside the other tests, any check may take over a second
				flags = []string{"--health-timeout", patience.String()}
			}
			for _, name := range c.names() {
				c.start(name, idle, append(flags, "--health", fmt.Sprintf("if [ -e %s.sick ]; then %s; fi", name, symptom))...)
			}
			first := c.settled()
			c.write(first.node + ".sick")
			c.expectCause(c.termAfter(first, c.others(first.node)...), caucus.CauseHealth)
			c.awaitRole(first.node, caucus.RoleUnhealthy)
			c.awaitText(first.node+".log", map[string]string{"fails": "exit status 1", "missing": "that the command exists", "hangs": "took more than 1s"}[name])
			var firstCheck int
			if _, err := fmt.Sscan(c.read("hung"), &firstCheck); err == nil && alive(firstCheck) {
				t.Error("a check that timed out is still running")
			}
		})
	}
}

func (c *cluster) awaitRole(name string, role caucus.Role) {
	c.Helper()
	c.eventually(fmt.Sprint(name, " to be ", role), func() bool {
		return slices.ContainsFunc(c.tryStatus().Nodes, func(node caucus.NodeStatus) bool { return node.Name == name && node.Role == role })
	})
}

// expectCause waits for the log to record the term, which may have begun before it knew.
func (c *cluster) expectCause(t term, want caucus.Cause) (heard caucus.Leadership) {
	c.Helper()
	c.eventually(fmt.Sprintf("%+v to be in the history", t), func() bool {
		for _, heard = range c.tryStatus().Terms {
			if heard.Token == t.token {
				return true
			}
		}
		return false
	})
	if heard.Cause != want {
		c.Errorf("%+v began by %q, want %q", t, heard.Cause, want)
	}
	return heard
}
