package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
)

// longLease outlasts any test's patience, so a successor that comes at all came by the proof.
const longLease = "10m"

func TestWorkerDiesWithCaucusAndItsGuard(t *testing.T) {
	t.Parallel()
	for name, wrapper := range map[string]string{
		"under a shell":      "",
		"in its own session": "setsid",
		"in its own group":   "timeout 600",
		"as another user":    "setpriv --reuid 65534",
		"on a terminal":      "",
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			if name == "as another user" {
				c.needNamespaces()
			}
			script := wrapper + ` sh -c 'trap "" HUP; echo $$; exec sleep 600' > worker & wait`
			if name == "on a terminal" {
				c.onTerminal(script, "read line")
			} else {
				c.launch("solo", c.command(t.Context(), "run", "--solo", "--lease", longLease, "--", "./job", script))
			}
			first := c.termAfter(term{})
			c.awaitText("worker", "\n")
			var worker int
			_, err := fmt.Sscan(c.read("worker"), &worker)
			c.must(err)
			if wrapper == "setsid" || wrapper == "timeout 600" || name == "on a terminal" {
				time.Sleep(3 * time.Second) // for the guard to notice where it is
			}
			both := []int{parentOf(first.guard), first.guard}
			for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} { // so that neither can act on the other's death
				for _, pid := range both {
					c.must(syscall.Kill(pid, signal))
				}
			}
			c.eventually("the worker to die", func() bool { return !alive(worker) })
		})
	}
}

func parentOf(pid int) (parent int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, line, _ := strings.Cut(string(status), "PPid:")
	_, _ = fmt.Sscan(line, &parent)
	return parent
}

func TestDeadlineHoldsWithCaucusAndItsGuardBothStopped(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	first := c.startAll(deafTree)
	c.awaitTree(first)
	c.nodes[first.node].pause()
	c.must(syscall.Kill(first.guard, syscall.SIGSTOP))
	c.termAfter(first)
}

func TestCrashIsProvedOnlyAfterTheTreeAndTheHook(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.serveAll()
	args := []string{
		"--lease", longLease, "--on-gain", "echo gain $CAUCUS_NODE >> hooks", "--on-loss", "sleep 0.3; echo loss $CAUCUS_NODE >> hooks",
		"--", "./job", deafTree,
	}
	x := c.join("x", args...)
	first := c.termAfter(term{})
	c.awaitTree(first)
	c.join("y", args...)
	c.awaitRole("y", caucus.RoleCandidate)
	x.kill()
	c.termAfter(first, "y")
	if hooks := c.read("hooks"); hooks != "gain x\nloss x\ngain y\n" {
		t.Errorf("the hooks ran as %q", hooks)
	}
}

func TestSidecarsCrashIsProvedByAReplacedGuard(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.serveAll()
	x := c.join("x", "--lease", longLease)
	c.awaitLeader("x")
	guards := childrenOf(x.cmd.Process.Pid)
	c.must(syscall.Kill(guards[0], syscall.SIGKILL))
	c.eventually("a new guard", func() bool {
		now := childrenOf(x.cmd.Process.Pid)
		return len(now) == 1 && !slices.Equal(now, guards)
	})
	c.join("y")
	c.awaitRole("y", caucus.RoleCandidate)
	time.Sleep(time.Second) // for the guard to get ready
	x.kill()
	c.awaitLeader("y")
}

func (c *cluster) awaitLeader(name string) {
	c.Helper()
	c.awaitRole(name, caucus.RoleLeader)
}

func TestGoProgramWithAGuard(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{"proves its crash": {longLease, "false"}, "keeps its reserve": {"4s", "true"}} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "a", "b", "c")
			c.serveAll()
			lead := func(name string, before func()) (began, until clock.Time) {
				cmd := c.command(t.Context(), slices.Concat([]string{"guarded", c.peers["a"]}, args)...)
				cmd.Path, cmd.Args[0] = c.path("helper"), "helper"
				c.launch(name, cmd)
				before()
				c.awaitText(name+".log", "\n")
				_, err := fmt.Sscanf(c.read(name+".log"), "leading %d %d", &began, &until)
				c.must(err)
				return began, until
			}
			_, reserved := lead("first", func() {})
			if began, _ := lead("second", c.nodes["first"].kill); began < reserved {
				t.Errorf("the successor began %v inside the reserve", reserved.Sub(began))
			}
		})
	}
}
