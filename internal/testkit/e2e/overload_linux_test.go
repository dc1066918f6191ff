package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caucus/caucus/internal/job/cpu"
)

var (
	rounds     = flag.Int("rounds", 0, "how often TestOverload forces each kind of failover; 0 is once, under the small CPU limits only")
	throughput = flag.Duration("throughput", 0, "how long TestThroughput measures each case; 0 skips it")
)

// overloads are the ways in which a job can crowd out caucus. Each node has a CPU limit of its own,
// or else all share one cgroup, which only spares the rest of the machine.
var overloads = []overload{
	{name: "limit", cores: 0.1, workers: 256, privileged: true},
	{name: "limit-unprivileged", cores: 0.1, workers: 256},
	{name: "limit-one-processor", cores: 0.1, workers: 256, processors: 1},
	{name: "limit-own-affinity", cores: 0.1, workers: 256, spreads: true},
	{name: "limit-of-most-processors", cores: 1.2, workers: 256, processors: 2},
	{name: "busy", workers: 128, privileged: true},
	{name: "busy-unprivileged", workers: 128},
}

type overload struct {
	name       string
	cores      float64
	workers    int
	privileged bool
	processors int  // 0 is all that the host has
	spreads    bool // whether the job takes back the processor that is kept from it
}

func (o overload) apply(c *cluster) {
	c.defaults, c.listens = true, true
	c.useAllThreads()
	var through []string
	for _, name := range c.names() {
		if o.cores > 0 || through == nil {
			if through = c.cgroup(o.cores); !o.privileged {
				through = append(through, c.withoutPriority()...)
			}
			if o.processors > 0 {
				through = append(through, c.onProcessors(o.processors)...)
			}
		}
		c.through[name] = through
	}
}

// command is a job whose first instruction writes its token, and whose workers go on writing it.
// They are deaf to SIGTERM, and all start together.
func (o overload) command() []string {
	spread := ""
	if o.spreads {
		spread = "taskset --cpu-list --pid 0-1023 $$ > /dev/null"
	}
	return []string{"--", "sh", "-c", `echo $CAUCUS_TOKEN >> writes
trap '' TERM; ` + spread + `
echo $CAUCUS_NODE $CAUCUS_TOKEN $$ $PPID true >> terms
mkfifo gate.$CAUCUS_TOKEN; exec 3<> gate.$CAUCUS_TOKEN
for worker in $(seq $0); do
	(read go <&3; while :; do i=0; while [ $i -lt 200 ]; do i=$((i+1)); done; echo $CAUCUS_TOKEN; done >> writes) &
done
echo "grown $CAUCUS_TOKEN" >> tree; printf '%.0s\n' $(seq $0) >&3; wait`, strconv.Itoa(o.workers)}
}

// TestOverload forces failovers on a job that takes all the processor that it can get.
func TestOverload(t *testing.T) {
	t.Parallel()
	for _, load := range overloads {
		if *rounds == 0 && (load.cores == 0 || load.cores > 1) {
			continue // the other tests need the machine
		}
		t.Run(load.name, func(t *testing.T) {
			c := newCluster(t, "a", "b", "c")
			load.apply(c)
			network := c.switched()
			for _, name := range c.names() {
				network.run(name, load.command()...)
			}
			forced := map[uint64]string{}
			for range max(*rounds, 1) {
				for _, fault := range []syscall.Signal{0, syscall.SIGSTOP, syscall.SIGKILL} {
					forced[c.forceFailover(network, fault, load.command())] = cmp.Or(unix.SignalName(fault), "a cut")
				}
			}
			c.killAll()
			late, all := lateWrites(c.read("writes"))
			t.Logf("%d forced failovers, %d terms, %d writes", len(forced), len(c.terms()), all)
			for token, writes := range late {
				t.Errorf("term %d, ended by %s, wrote %d times after a successor's first", token, cmp.Or(forced[token], "itself"), writes)
			}
		})
	}
}

// forceFailover sends the leader a signal, or for 0 cuts it off, and brings it back after its successor has begun.
func (c *cluster) forceFailover(network *switchboard, fault syscall.Signal, command []string) (ended uint64) {
	var old term
	c.eventually("a job at full load", func() bool {
		old = c.settled()
		return strings.Contains(c.read("tree"), fmt.Sprint("grown ", old.token))
	})
	time.Sleep(300 * time.Millisecond)
	if fault == 0 {
		network.cut(old.node, c.others(old.node)...)
	} else {
		c.nodes[old.node].signal(fault)
	}
	c.termAfter(old, c.others(old.node)...)
	switch fault {
	case syscall.SIGKILL:
		c.nodes[old.node].expectExit(-1)
		network.run(old.node, command...)
	case syscall.SIGSTOP:
		c.nodes[old.node].signal(syscall.SIGCONT)
	default:
		network.mend()
	}
	return old.token
}

// lateWrites counts how often each token follows a higher one.
func lateWrites(writes string) (late map[uint64]int, all int) {
	late = map[uint64]int{}
	var highest uint64
	for line := range strings.FieldsSeq(writes) {
		// SIGKILL can cut a write short at the end of a page, which leaves a stub before the next token.
		width := strings.IndexByte(writes, '\n')
		token, _ := strconv.ParseUint(line[max(0, len(line)-width):], 10, 64)
		if all++; token < highest {
			late[token]++
		}
		highest = max(highest, token)
	}
	return late, all
}

func TestJobUnderACPULimitKeepsItsTerm(t *testing.T) {
	if runtime.NumCPU() < 2 {
		t.Skip("it needs a processor to keep from the job")
	}
	t.Parallel()
	for _, load := range overloads[:2] {
		t.Run(load.name, func(t *testing.T) {
			c := newCluster(t, "a", "b", "c")
			load.apply(c)
			for _, name := range c.names() {
				c.run(name, load.command()...)
			}
			c.awaitText("tree", "grown")
			time.Sleep(time.Duration(max(*rounds*3, 8)) * time.Second)
			if terms := c.terms(); len(terms) != 1 {
				t.Errorf("the terms are %v", terms)
			}
		})
	}
}

func TestCommandGivesUpOnlyAProcessorThatItsLimitLeavesIdle(t *testing.T) {
	if runtime.NumCPU() < 2 || cpu.Stall() > 0 {
		t.Skip("it needs two processors and no CPU limit")
	}
	c := newCluster(t)
	// The command, its guard and its node each show where they may run.
	const script = `for pid in $$ $PPID $(cut -d' ' -f4 /proc/$PPID/stat); do taskset --cpu-list --pid $pid | cut -d: -f2; done > got`
	for cores, apart := range map[float64]bool{0: false, 0.5: true, 1: true, 1.5: false} {
		c.through["solo"] = append(c.cgroup(cores), c.onProcessors(2)...)
		both := c.through["solo"][len(c.through["solo"])-1]
		c.launch("solo", c.command(t.Context(), "run", "--solo", "sh", "-c", script)).expectExit(0)
		got, want := strings.Fields(c.read("got")), []string{both, both, both}
		if own, other, _ := strings.Cut(both, ","); apart {
			if got[0] == own {
				own, other = other, own
			}
			want = []string{other, own, own}
		}
		if !slices.Equal(got, want) {
			t.Errorf("with a limit of %v, the command, guard and node run on %q, want %q", cores, got, want)
		}
	}
}

func TestOnlyNodesWithWorkKeepAProcessorAndUnderOneLimitTheSame(t *testing.T) {
	if runtime.NumCPU() < 2 {
		t.Skip("it needs two processors")
	}
	c := newCluster(t)
	c.through["solo"] = append(c.cgroup(1), c.onProcessors(2)...)
	both := c.through["solo"][len(c.through["solo"])-1]
	const script = `taskset --cpu-list --pid $$ | cut -d: -f2 >> `
	for range 8 {
		c.launch("solo", c.command(t.Context(), "run", "--solo", "sh", "-c", script+"commands")).expectExit(0)
	}
	if got := strings.Fields(c.read("commands")); len(got) != 8 || len(slices.Compact(got)) != 1 {
		t.Errorf("the commands ran on %q", c.read("commands"))
	}
	c.launch("solo", c.command(t.Context(), "run", "--solo", "--health", script+"checks"))
	c.awaitText("checks", both)
}

// TestThroughput divides the processor time of a leader between its job, its guard and its node. The
// job would get whatever the other two take, since it is never idle.
func TestThroughput(t *testing.T) {
	if *throughput == 0 {
		t.Skip("it is a measurement; give -throughput")
	}
	for _, load := range overloads {
		t.Run(load.name, func(t *testing.T) {
			if load.processors == 1 || load.spreads {
				t.Skip("with no processor kept from them, so many workers cost the job its term")
			}
			c := newSerialCluster(t, "a", "b", "c")
			load.apply(c)
			for _, name := range c.names() {
				c.run(name, load.command()...)
			}
			c.awaitText("tree", "grown")
			time.Sleep(5 * time.Second) // past the guard's first scans
			leader := c.termAfter(term{})
			parts := [][]int{childrenOf(leader.pid), {leader.guard}, {parentOf(leader.guard)}}
			var used [3]float64
			for i, pids := range parts {
				used[i] = -processorSeconds(pids)
			}
			time.Sleep(*throughput)
			for i, pids := range parts {
				used[i] += processorSeconds(pids)
			}
			percent := func(i int) float64 { return 100 * used[i] / (used[0] + used[1] + used[2]) }
			t.Logf("the job got %.2f%%, the guard %.2f%% and the node %.2f%%", percent(0), percent(1), percent(2))
			if !alive(leader.pid) || percent(1) > 2 {
				t.Error("the term ended, or the guard took more than 2%")
			}
		})
	}
}

func processorSeconds(pids []int) (total float64) {
	for _, pid := range pids {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		for _, thread := range threads {
			var ran time.Duration
			stat, _ := os.ReadFile(thread)
			_, _ = fmt.Sscan(string(stat), &ran)
			total += ran.Seconds()
		}
	}
	return total
}

// Mapping and freeing so much memory holds up other processes for seconds, so no other test runs beside this one.
func TestLargeJobFreesItsLockAndPortBeforeItsSuccessorBegins(t *testing.T) {
	for _, manner := range []string{"deaf", "obedient"} {
		t.Run(manner, func(t *testing.T) {
			c := newCluster(t, "a", "b", "c")
			c.defaults, c.listens = true, true
			c.useAllThreads()
			network := c.switched()
			for name, priority := range map[string]string{"a": "1", "b": "0", "c": "0"} {
				network.run(name, "--priority", priority, "--", "./job", "exec ./helper hog "+c.address("p", 0)+" a "+manner+" >> held 2>&1")
			}
			var first term
			c.eventually("a's job to grow", func() bool { // a busy host may cost it a term meanwhile
				first = c.settled()
				return first.node == "a" && strings.Contains(c.read("held"), fmt.Sprint("holding ", first.token))
			})
			network.cut("a", "b", "c")
			c.eventually("the successor to bind the port", func() bool {
				terms, held := c.terms(), c.read("held")
				if strings.Contains(held, "in use") {
					t.Fatal(held)
				}
				last := terms[len(terms)-1]
				return last.token > first.token && strings.Contains(held, fmt.Sprint("holding ", last.token))
			})
		})
	}
}
