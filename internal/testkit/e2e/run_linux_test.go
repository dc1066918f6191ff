package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/job/cpu"
)

func TestClosedLogPipeCostsOnlyLines(t *testing.T) {
	c := newCluster(t)
	reader, log, err := os.Pipe()
	c.must(err)
	defer log.Close()
	c.must(reader.Close())
	cmd := c.command(t.Context(), "run", "--solo", "--restart", "--", "./job", "grep SigIgn /proc/self/status")
	cmd.Stderr = log
	node := c.launch("solo", cmd)
	c.eventually("a second term", func() bool { return len(c.terms()) >= 2 })
	node.stop()
	var ignored uint64
	if _, err := fmt.Sscanf(c.read("solo.log"), "SigIgn: %x", &ignored); err != nil || ignored&(1<<(syscall.SIGPIPE-1)) != 0 {
		t.Errorf("the command ignores the signals %x; error %v", ignored, err)
	}
}

func TestFirstProcessOfAContainerReapsOrphans(t *testing.T) {
	t.Parallel()
	for name, command := range map[string][]string{"with a command": {"sleep", "600"}, "as a sidecar": nil} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.needNamespaces()
			c.through["solo"] = []string{"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"}
			box := c.launch("solo", c.command(t.Context(), append([]string{"run", "--solo"}, command...)...))
			c.awaitText("solo.log", "new leader")
			first := childrenOf(box.cmd.Process.Pid)[0]
			c.tool("nsenter", "--target", strconv.Itoa(first), "--pid", "sh", "-c", "sleep 0.1 & sleep 0.2 & sleep 0.3 &")
			c.eventually("only the guard to be left", func() bool { return len(childrenOf(first)) == 1 })
		})
	}
}

func TestUserSignalsReachTheCommand(t *testing.T) {
	c := newCluster(t)
	node := c.launch("solo", c.command(t.Context(), "run", "--solo", "--lease", longLease, "--", "./job",
		`trap 'echo one' USR1; trap 'echo two' USR2; echo ready; sleep 600 & while :; do wait; done`))
	c.awaitText("solo.log", "ready\n")
	node.signal(syscall.SIGUSR1)
	c.awaitText("solo.log", "one\n")
	node.signal(syscall.SIGUSR2)
	c.awaitText("solo.log", "two\n")
}

func TestCommandThatDaemonizesIsToldWhyItDied(t *testing.T) {
	c := newCluster(t)
	for script, told := range map[string]bool{"setsid sleep 600 &": true, "sleep 0 & wait": false} {
		if status, _, stderr := c.caucus("run", "--solo", "sh", "-c", script); status != 0 || strings.Contains(stderr, "--on-gain") != told {
			t.Errorf("%s: status %d, log %s", script, status, stderr)
		}
	}
}

func TestCommandKeepsItsPriority(t *testing.T) {
	c := newCluster(t)
	for _, step := range []string{"0", "3", "-3"} {
		c.through["solo"] = []string{"nice", "-n", step}
		c.launch("solo", c.command(t.Context(), "run", "--solo", "sh", "-c", "nice > got")).expectExit(0)
		if got, want := c.read("got"), c.tool("sh", "-c", "nice -n "+step+" nice 2>/dev/null"); got != want && cpu.Stall() == 0 {
			t.Errorf("the command is at nice %q, want %q", got, want)
		}
	}
}

func TestShortJobIsNeverCutShortAndEveryNodeExits(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	for _, name := range c.names() {
		c.start(name, "sleep 2; echo $CAUCUS_NODE >> finished", "--lease", "5s")
	}
	var pointed bool
	for name, node := range c.nodes {
		node.expectExit(0)
		log := c.read(name + ".log")
		pointed = pointed || strings.Contains(log, "caucus cron") && strings.Contains(log, "--max-wait")
	}
	if finished := strings.Fields(c.read("finished")); len(finished) != len(c.terms()) {
		t.Errorf("of %v, only %v finished", c.terms(), finished)
	}
	if !pointed {
		t.Error("no log points to cron and --max-wait")
	}
}

func TestMaxWait(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.serveAll()
	c.status("--wait")
	holder := c.join("x", "--max-wait", "0", "--lease", "5s", "--", "./job", "until [ -e finish ]; do sleep 0.05; done; exit 9")
	c.termAfter(term{})
	c.join("y", "--max-wait", "0", "--", "./job", idle).expectExit(75)
	c.awaitText("y.log", "x leads")
	c.join("x", "--max-wait", "0", "--", "./job", idle).expectExit(75)
	c.join("y", "--max-wait", "300ms", "--", "./job", idle).expectExit(75)
	c.join("y", "--max-wait", "0", "--election", "other", "--", "sh", "-c", `[ $CAUCUS_ELECTION = other ] && exit 8`).expectExit(8)
	patient := c.join("z", "--max-wait", "1h", "--", "./job", "exit 0")
	c.write("finish")
	holder.expectExit(9)
	patient.expectExit(0)
}

func TestOneTryGivesUpOnAClusterThatIsDown(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.join("x", "--max-wait", "0", "--", "./job", idle).expectExit(75)
}

func TestEachShardRunsOneCommand(t *testing.T) {
	const shards = 6
	c := newCluster(t, "a", "b", "c")
	c.program("flock")
	for _, name := range c.names() {
		c.run(name, "--election", "orders", "--shards", strconv.Itoa(shards), "--grace", "50ms", "--", "sh", "-c",
			`exec 9> lock.$CAUCUS_SHARD; flock -n 9 || echo $CAUCUS_SHARD >> overlaps; trap '' TERM
			(setsid sleep 600 &); echo $CAUCUS_ELECTION $CAUCUS_NODE $$ > shard.$CAUCUS_SHARD; exec sleep 600`)
	}
	awaitSpread := func(nodes ...string) {
		c.eventually(fmt.Sprint("an even spread over ", nodes), func() bool {
			held := map[string]int{}
			for shard := range shards {
				var node string
				var pid int
				if _, err := fmt.Sscanf(c.read(fmt.Sprint("shard.", shard)), "orders %s %d", &node, &pid); err == nil && alive(pid) {
					held[node]++
				}
			}
			return !slices.ContainsFunc(nodes, func(node string) bool { return held[node] != shards/len(nodes) })
		})
	}
	awaitSpread("a", "b", "c")
	c.nodes["a"].kill()
	awaitSpread("b", "c")
	if overlaps := c.read("overlaps"); overlaps != "" {
		t.Errorf("these shards had two commands: %s", overlaps)
	}
}

func TestSlowJobThatFailsItsCheckLosesTheLeadToHealth(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	first := c.startAll(deafTree, "--health-timeout", patience.String(), "--health", "sleep 1.2; if [ -e $PPID.sick ]; then echo the disk is full >&2; exit 1; fi")
	c.awaitTree(first)
	c.write(fmt.Sprint(first.guard, ".sick"))
	next := c.termAfter(first, c.others(first.node)...)
	if got := c.expectCause(next, caucus.CauseHealth); !strings.Contains(got.Detail, "the disk is full") {
		t.Errorf("the detail is %q", got.Detail)
	}
}

func TestFavouriteThatKeepsCrashingGoesBehindTheOthers(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.start("a", "exit 1", "--restart", "--priority", "9")
	// Once another leads, the favourite would have to wait a long time for each further try.
	for _, name := range c.others("a") {
		c.start(name, idle, "--health", "[ $(wc -l < terms) -ge 2 ]", "--health-timeout", patience.String())
	}
	c.termAfter(term{}, "b", "c")
	c.eventually("the favourite to stand again, last in line", func() bool {
		status := c.tryStatus()
		return slices.Index(status.Succession, "a") == 1 && slices.ContainsFunc(status.Nodes, func(node caucus.NodeStatus) bool {
			return node.Name == "a" && node.Demotion != nil
		})
	})
}

func TestEveryLineOfTheLogIsJSON(t *testing.T) {
	c := newCluster(t)
	status, _, stderr := c.caucus("run", "--solo", "--log-format", "json", "--on-gain", "false")
	var line struct{ Level, Msg string }
	for text := range strings.Lines(stderr) {
		c.must(json.Unmarshal([]byte(text), &line))
	}
	if status != 125 || line.Level != "ERROR" || !strings.Contains(line.Msg, "--on-gain failed") {
		t.Errorf("status %d, log %s", status, stderr)
	}
}
