package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// recipes is a cluster that runs the text of docs/recipes.md and the files in deploy.
type recipes struct {
	*cluster
	// local turns the recipes' addresses into the test's own.
	local *strings.Replacer
}

// newRecipes puts the hosts on loopback addresses, with the shared settings in every environment.
func newRecipes(t *testing.T) *recipes {
	c := newCluster(t, "a", "b", "c")
	r := &recipes{c, strings.NewReplacer("10.0.0.", c.subnet, ":7420", ":"+port, "/etc/caucus", c.dir)}
	c.must(os.Mkdir(c.path("bin"), 0o700))
	c.must(os.Symlink(c.path("caucus"), c.path("bin/caucus")))
	// A link, and not a new executable file, which a concurrent fork could keep busy.
	c.must(os.Symlink(c.path("job"), c.path("bin/job")))
	c.env = append(c.env, "PATH="+c.path("bin")+":"+os.Getenv("PATH"), "TEST_JOB_DIR="+c.dir,
		"CAUCUS_RIDE_OUT=2s") // which leaves room for a busy machine
	r.export(r.block("Recipes", 0))
	return r
}

func (r *recipes) export(settings string) { r.env = append(r.env, strings.Fields(settings)...) }

// file returns one of the project's files, with the test's addresses in it.
func (r *recipes) file(name string) string {
	r.Helper()
	data, err := os.ReadFile(filepath.Join("..", "..", "..", name))
	r.must(err)
	return r.local.Replace(string(data))
}

var codeBlock = regexp.MustCompile("(?s)```\\w+\n(.*?)```")

// block returns one of the code blocks under a heading.
func (r *recipes) block(heading string, index int) string {
	r.Helper()
	_, section, _ := strings.Cut(r.file("docs/recipes.md"), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	blocks := codeBlock.FindAllStringSubmatch(section, -1)
	if index >= len(blocks) {
		r.Fatalf("the recipe %q has only %d code blocks", heading, len(blocks))
	}
	return blocks[index][1]
}

func (r *recipes) shell(ctx context.Context, host, script string) *exec.Cmd {
	r.must(os.MkdirAll(r.path(host), 0o700))
	cmd := exec.CommandContext(ctx, "/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env = r.path(host), r.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	return cmd
}

// do runs an operator's script, and expects it to succeed.
func (r *recipes) do(script string) string {
	r.Helper()
	output, err := r.shell(r.Context(), "operator", script).CombinedOutput()
	if err != nil {
		r.Fatalf("%s\n%v: %s", script, err, output)
	}
	return string(output)
}

// host starts a script that ends by running a node. One that is written for a is adapted to the host.
func (r *recipes) host(name, script string) {
	r.Helper()
	script = strings.NewReplacer("caucus run", "exec caucus run", "caucus serve", "exec caucus serve", "--name a ", "--name "+name+" ").Replace(script)
	r.launch(name, r.shell(context.Background(), name, script))
}

// lan moves the hosts into network namespaces on one switch, where the recipes' addresses work as they
// are written. It returns what runs a program on a neighbour of theirs.
func (r *recipes) lan(addresses map[string]string) (neighbour []string) {
	r.needNamespaces()
	r.local = strings.NewReplacer("/etc/caucus", r.dir)
	r.export(r.block("Recipes", 0))
	_, neighbour = r.netns("switch")
	r.in(neighbour, "ip link add br0 type bridge; ip addr add 10.0.0.254/8 dev br0; ip link set br0 up")
	for name, address := range addresses {
		pid, through := r.netns(name)
		r.in(neighbour, fmt.Sprintf("ip link add to-%s type veth peer name eth0 netns %s; ip link set to-%[1]s master br0 up", name, pid))
		r.in(through, "ip addr add "+address+"/8 dev eth0; ip link set eth0 up; ip link set lo up")
		r.through[name] = through
	}
	return neighbour
}

func (r *recipes) in(through []string, script string) string {
	r.Helper()
	return r.tool(slices.Concat(through, []string{"sh", "-ec", script})...)
}

func TestRecipeDrain(t *testing.T) {
	r := newRecipes(t)
	r.start("a", idle)
	r.start("b", idle, "--priority", "1")
	r.start("c", idle)
	first := r.termAfter(term{}, "b")

	r.do(r.block("Draining a host", 0))
	if alive(first.pid) {
		t.Error("the job still runs on b")
	}
	r.nodes["b"].stop()
	r.start("b", idle, "--priority", "1")
	moved := r.settled()
	if drained := r.status().Drained; moved.node == "b" || !slices.Equal(drained, []string{"b"}) {
		t.Errorf("after b's restart, %s leads and %v are drained", moved.node, drained)
	}
	r.do(r.block("Draining a host", 1))
	r.termAfter(moved, "b")
}

func TestRecipeReplaceHost(t *testing.T) {
	r := newRecipes(t)
	r.startAll(idle)
	r.nodes["c"].kill()
	r.must(os.RemoveAll(r.path("c")))
	r.start("c", idle)
	r.do("caucus status --wait --timeout 1m")

	r.nodes["c"].kill()
	r.do(r.block("Replacing a dead host", 0))
	r.host("d", r.block("Replacing a dead host", 1))
	r.do("caucus status --wait --timeout 1m")

	// Only with d's vote can b go on without a.
	r.nodes["a"].kill()
	r.do("caucus transfer d --timeout 1m")
	r.termAfter(term{}, "d")
}

func TestRecipeFloatingAddress(t *testing.T) {
	const floating = "10.0.0.100"
	r := newRecipes(t)
	r.program("arping")
	neighbour := r.lan(map[string]string{"a": "10.0.0.1", "b": "10.0.0.2", "c": "10.0.0.3"})
	// holder waits until the address leads a neighbour to the leader, and returns the one host that has it.
	holder := func() string {
		r.eventually("the address to reach the leader", func() bool {
			ask := slices.Concat(neighbour[1:], []string{r.path("helper"), "get", "http://" + floating + ":7421/leader"})
			return exec.CommandContext(t.Context(), neighbour[0], ask...).Run() == nil
		})
		holders := slices.DeleteFunc(r.names(), func(name string) bool { return !strings.Contains(r.in(r.through[name], "ip addr"), floating) })
		if len(holders) != 1 {
			t.Fatalf("the address is on %v", holders)
		}
		return holders[0]
	}
	for _, name := range r.names() {
		r.in(r.through[name], "ip addr add "+floating+"/32 dev eth0") // left by an earlier run
		r.host(name, r.block("A floating address", 0))
	}
	first := holder()
	r.nodes[first].kill()
	if holder() == first {
		t.Errorf("the address stayed on %s", first)
	}
}

func TestRecipeTwoDataCentres(t *testing.T) {
	const heading = "Two data centres and a witness"
	r := newRecipes(t)
	addresses := map[string]string{"east1": "10.1.0.1", "east2": "10.1.0.2", "west1": "10.2.0.1", "west2": "10.2.0.2", "judge": "10.3.0.1"}
	neighbour := r.lan(addresses)
	r.export(r.block(heading, 0))
	for line := range strings.Lines(r.block(heading, 1)) {
		r.host(strings.Fields(line)[3], line)
	}
	awaitStatus := func(what string, holds func(status string) bool) {
		r.eventually(what, func() bool {
			output, _ := r.shell(t.Context(), "operator", strings.Join(neighbour, " ")+" caucus status --json").Output()
			return holds(string(output))
		})
	}
	plug := func(state string, hosts ...string) {
		for _, host := range hosts {
			r.in(neighbour, "ip link set to-"+host+" "+state)
		}
	}
	line := func(change string) {
		for _, host := range []string{"1", "2"} {
			r.in(r.through["east"+host], "ip route "+change+" blackhole 10.2.0.0/16")
			r.in(r.through["west"+host], "ip route "+change+" blackhole 10.1.0.0/16")
		}
	}
	ready := regexp.MustCompile(`"ready": ?true`).MatchString
	awaitStatus("every member to vote", ready)
	east := r.termAfter(term{}, "east1", "east2")

	line("add")
	awaitStatus("relayed links", func(status string) bool { return ready(status) && strings.Contains(status, `"relayed"`) })
	line("del")
	for _, site := range [][]string{{"west1", "west2"}, {"judge"}} {
		plug("down", site...)
		awaitStatus("the site to be missed", func(status string) bool { return strings.Count(status, `"unreachable"`) == len(site) })
		plug("up", site...)
		awaitStatus("the site to return", ready)
	}
	if !alive(east.pid) {
		t.Errorf("%v ended, though east and a majority were up: %v", east, r.terms())
	}

	plug("down", "east1", "east2")
	west := r.termAfter(east, "west1", "west2")
	plug("down", "judge")
	r.eventually("west to stop, with no majority", func() bool { return !alive(west.pid) })
	plug("up", "east1", "east2", "judge")
	r.termAfter(west, "east1", "east2")
}
