package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestLossHookFinishesBeforeTheNextGain(t *testing.T) {
	t.Parallel()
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
			next := c.termAfter(first)
			if hooks, want := c.read("hooks"), fmt.Sprintf("gain %d\nloss %[1]d\ngain %d\n", first.token, next.token); !strings.Contains(hooks, want) {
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

// TestFloatingAddress is the recipe in docs/run.md.
func TestFloatingAddress(t *testing.T) {
	const floating = "10.0.0.100"
	c := newCluster(t)
	c.needNamespaces()
	c.program("arping")
	_, onSwitch := c.netns("switch")
	in := func(through []string, script string) string {
		return c.tool(slices.Concat(through, []string{"sh", "-ec", script})...)
	}
	in(onSwitch, "ip link add br0 type bridge; ip addr add 10.0.0.254/24 dev br0; ip link set br0 up")
	for i, name := range []string{"a", "b", "c"} {
		pid, through := c.netns(name)
		in(onSwitch, fmt.Sprintf("ip link add to-%s type veth peer name eth0 netns %s; ip link set to-%[1]s master br0 up", name, pid))
		in(through, fmt.Sprintf("ip addr add 10.0.0.%d/24 dev eth0; ip link set eth0 up; ip link set lo up", i+1))
		c.peers[name], c.through[name] = fmt.Sprintf("10.0.0.%d:%s", i+1, port), through
	}
	c.defaults = true
	start := func(name string) {
		c.run(name, "--http", "0.0.0.0:8080",
			"--on-gain", "echo gain $CAUCUS_NODE >> hooks; ip addr replace "+floating+"/32 dev eth0 && arping -q -U -c 1 -I eth0 "+floating,
			"--on-loss", "ip addr del "+floating+"/32 dev eth0; echo loss $CAUCUS_NODE >> hooks")
	}
	// holder waits until the address leads a neighbour to the leader, and returns the one host that has it.
	holder := func() string {
		c.eventually("the address to reach the leader", func() bool {
			ask := slices.Concat(onSwitch[1:], []string{c.path("helper"), "get", "http://" + floating + ":8080/leader"})
			return exec.CommandContext(t.Context(), onSwitch[0], ask...).Run() == nil
		})
		holders := slices.DeleteFunc(c.names(), func(name string) bool { return !strings.Contains(in(c.through[name], "ip addr"), floating) })
		if len(holders) != 1 {
			t.Fatalf("the address is on %v", holders)
		}
		return holders[0]
	}
	for _, name := range c.names() {
		start(name)
	}
	first := holder()
	c.nodes[first].kill()
	second := holder()
	if hooks, want := c.read("hooks"), fmt.Sprintf("gain %s\nloss %[1]s\ngain %s\n", first, second); !strings.HasSuffix(hooks, want) {
		t.Errorf("the hooks ran as %q, want %q", hooks, want)
	}
}
