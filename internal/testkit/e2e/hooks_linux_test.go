package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

// The hook has only the default stop time, so no other test runs beside this one.
func TestLossHookFinishesBeforeTheNextGain(t *testing.T) {
	for name, fault := range map[string]func(*switchboard, *cluster, term){
		"cut":          func(s *switchboard, c *cluster, t term) { s.cut(t.node, c.others(t.node)...) },
		"paused":       func(_ *switchboard, c *cluster, t term) { c.nodes[t.node].signal(syscall.SIGSTOP) },
		"stopped":      func(_ *switchboard, c *cluster, t term) { c.nodes[t.node].stop() },
		"guard killed": func(_ *switchboard, c *cluster, t term) { c.must(syscall.Kill(t.guard, syscall.SIGKILL)) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "a", "b", "c")
			c.defaults = true
			c.program("flock")
			network, first := c.startAllSwitched(deafTree, "--grace", "100ms", "--on-gain", "echo gain $CAUCUS_TOKEN >> hooks",
				"--on-loss", "flock -n job.lock sleep 0.3 && echo loss $CAUCUS_TOKEN >> hooks")
			c.awaitTree(first)
			fault(network, c, first)
			c.termAfter(first)
			if hooks, want := c.read("hooks"), fmt.Sprintf("gain %d\nloss %[1]d\ngain ", first.token); !strings.Contains(hooks, want) {
				t.Errorf("the hooks ran as %q, want %q", hooks, want)
			}
		})
	}
}

func TestFailedGainHookSkipsTheCommand(t *testing.T) {
	c := newCluster(t)
	status, stdout, stderr := c.caucus("run", "--solo", "--on-gain", "exit 3", "--on-loss", "echo undone; exit 4", "echo", "ran")
	if status != 125 || stdout != "undone\n" || !strings.Contains(stderr, "caucus: --on-gain failed: exit status 3") || !strings.Contains(stderr, "--on-loss failed") {
		t.Errorf("status %d, output %q, log %s", status, stdout, stderr)
	}
}
