package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/caucus/caucus"
)

const (
	// lease is about the default. Its floor doubles the stop time, to leave room for a busy machine.
	lease = time.Second
	// patience bounds every wait. It is met only by a test that fails.
	patience = time.Minute
	// port lies below those that the system hands out. Each cluster has loopback addresses of its own.
	port = "17420"

	idle = "exec sleep 600"
	// oneThread saves much of the processor time of nodes that are mostly idle.
	oneThread = "GOMAXPROCS=1"
)

// cluster is a directory in which nodes run. Whatever the test, it ends by checking that no two
// terms overlapped and that tokens rose.
type cluster struct {
	*testing.T
	dir, subnet string
	peers       map[string]string
	env         []string
	nodes       map[string]*process // the latest of each name
	started     []*process
	// through holds the programs that each node is started through, such as nsenter.
	through map[string][]string
	// lookUp gives a node's address, if peers has host names that only the test's DNS server knows.
	lookUp func(node string) string
	// defaults leaves the nodes' timing as users get it.
	defaults bool
	// listens leaves founding as users get it.
	listens bool
}

var binary = flag.String("binary", "", "the absolute `path` of a caucus to test in place of this one")

// clusters numbers the subnets, so that no two at once share one.
var clusters atomic.Uint32

// turns spaces out the starts of clusters, which cost far more than running them.
var turns = time.Tick(100 * time.Millisecond)

func newCluster(t *testing.T, names ...string) *cluster {
	t.Parallel()
	<-turns
	return newSerialCluster(t, names...)
}

func newSerialCluster(t *testing.T, names ...string) *cluster {
	c := &cluster{
		T: t, dir: t.TempDir(), subnet: fmt.Sprintf("127.%d.%d.", 1+os.Getpid()%254, clusters.Add(1)%256),
		peers: map[string]string{}, nodes: map[string]*process{}, through: map[string][]string{},
		env: []string{"PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0", oneThread},
	}
	for _, name := range names {
		c.peers[name] = c.address(name, 0)
	}
	self, err := os.Executable()
	c.must(err)
	for role, program := range map[string]string{"caucus": cmp.Or(*binary, self), "job": self, "helper": self} {
		c.must(os.Symlink(program, c.path(role)))
	}
	c.write("secret", caucus.NewSecret())
	t.Cleanup(c.finish)
	if len(names) == 1 {
		c.listens = true
		c.found(names[0])
	}
	return c
}

func (c *cluster) useAllThreads() {
	c.env = slices.DeleteFunc(c.env, func(entry string) bool { return entry == oneThread })
}

// found lets a list of fewer than three names found a cluster.
func (c *cluster) found(name string) {
	c.Helper()
	if status, _, stderr := c.caucus("init", "--name", name, "--data-dir", name, "--peers", c.access()[1]); status != 0 {
		c.Fatal(stderr)
	}
}

// address gives a node with a one-letter name any of several addresses.
func (c *cluster) address(name string, which int) string {
	return fmt.Sprintf("%s%d:%s", c.subnet, 30*which+int(name[0]-'a')+1, port)
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *cluster) write(name string, lines ...string) {
	c.Helper()
	c.must(os.WriteFile(c.path(name), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

// read returns nothing for a file that is yet to be made.
func (c *cluster) read(name string) string {
	data, _ := os.ReadFile(c.path(name))
	return string(data)
}

func (c *cluster) names() []string { return slices.Sorted(maps.Keys(c.peers)) }

func (c *cluster) others(than string) []string {
	return slices.DeleteFunc(c.names(), func(name string) bool { return name == than })
}

func (c *cluster) access() []string {
	var list []string
	for _, name := range c.names() {
		list = append(list, name+"="+c.peers[name])
	}
	return []string{"--peers", strings.Join(list, ","), "--secret-file", "secret"}
}

func (c *cluster) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.path("caucus"), args...)
	cmd.Dir, cmd.Env = c.dir, c.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL} // no terminal, and no strays
	return cmd
}

// caucus runs a command to its end.
func (c *cluster) caucus(args ...string) (status int, stdout, stderr string) {
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	var out, log bytes.Buffer
	cmd := c.command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &out, &log
	_ = cmd.Run() // the status tells
	return cmd.ProcessState.ExitCode(), out.String(), log.String()
}

// call runs a command against the cluster, and expects it to succeed.
func (c *cluster) call(args ...string) (stdout string) {
	c.Helper()
	status, stdout, stderr := c.caucus(slices.Concat(args, c.access())...)
	if status != 0 {
		c.Fatalf("%v: status %d: %s", args, status, stderr)
	}
	return stdout
}

// refused expects a command to end with the status, and one line that holds want.
func (c *cluster) refused(wantStatus int, want string, args ...string) {
	c.Helper()
	status, stdout, stderr := c.caucus(args...)
	if status != wantStatus || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, want) {
		c.Errorf("%v: status %d, %q; want status %d and one line with %q", args, status, stdout+stderr, wantStatus, want)
	}
}

func (c *cluster) status(flags ...string) (status caucus.Status) {
	c.Helper()
	c.must(json.Unmarshal([]byte(c.call(append([]string{"status", "--json"}, flags...)...)), &status))
	return status
}

// tryStatus returns the zero Status if no member answers. Tests call it again and again, so it starts no process.
func (c *cluster) tryStatus() caucus.Status {
	client := caucus.Client{Secrets: strings.Fields(c.read("secret"))}
	for name, address := range c.peers {
		if c.lookUp != nil {
			address = c.lookUp(name)
		}
		client.Join = append(client.Join, address)
	}
	ctx, cancel := context.WithTimeout(c.Context(), 5*time.Second)
	defer cancel()
	status, _ := client.Status(ctx)
	return status
}

func (c *cluster) runArgs(name string, flags ...string) []string {
	if !c.defaults {
		flags = append([]string{"--lease", lease.String()}, flags...)
	}
	return slices.Concat([]string{"run", "--name", name, "--data-dir", name}, c.access(), flags)
}

// run starts a node with the given flags and command.
func (c *cluster) run(name string, args ...string) *process {
	c.Helper()
	cmd := c.command(context.Background(), c.runArgs(name, args...)...)
	// Only the first nodes of a whole cluster skip the listening, and no node that starts again or joins later.
	if !c.listens && c.nodes[name] == nil && len(c.started) < len(c.peers) && len(c.terms()) == 0 {
		cmd.Env = append(slices.Clip(cmd.Env), foundAtOnce+"=1")
	}
	return c.launch(name, cmd)
}

// join starts a client with the given flags and command.
func (c *cluster) join(name string, args ...string) *process {
	c.Helper()
	access := []string{"run", "--name", name, "--join", c.peers["a"], "--secret-file", "secret"}
	return c.launch(name, c.command(context.Background(), append(access, args...)...))
}

// serveAll starts every member, standing for nothing.
func (c *cluster) serveAll() {
	for _, name := range c.names() {
		c.run(name, "--witness")
	}
}

// start runs a node whose job is the script.
func (c *cluster) start(name, script string, flags ...string) *process {
	c.Helper()
	return c.run(name, slices.Concat(flags, []string{"--", "./job", script})...)
}

// startAll starts every node, and returns the first term once all are voters.
func (c *cluster) startAll(script string, flags ...string) term {
	c.Helper()
	for _, name := range c.names() {
		c.start(name, script, flags...)
	}
	return c.settled()
}

// settled returns the running term, once every member is a live voter.
func (c *cluster) settled() term {
	c.Helper()
	c.termAfter(term{}) // reading a file costs far less than asking again and again
	var status caucus.Status
	c.eventually("every member to vote", func() bool {
		status = c.tryStatus()
		return status.Ready && status.Token != 0
	})
	return c.termAfter(term{token: status.Token - 1})
}

func (c *cluster) eventually(what string, holds func() bool) {
	c.Helper()
	for began := time.Now(); !holds(); time.Sleep(min(5*time.Millisecond+time.Since(began)/4, 200*time.Millisecond)) {
		if time.Since(began) > patience {
			c.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (c *cluster) awaitText(file, want string) {
	c.Helper()
	c.eventually(fmt.Sprintf("%q in %s", want, file), func() bool { return strings.Contains(c.read(file), want) })
}

// term is one start of the job.
type term struct {
	node       string
	token      uint64
	pid, guard int
	alone      bool
}

func (c *cluster) terms() (terms []term) {
	for line := range strings.Lines(c.read("terms")) {
		var t term
		if _, err := fmt.Sscanln(line, &t.node, &t.token, &t.pid, &t.guard, &t.alone); err == nil {
			terms = append(terms, t)
		}
	}
	return terms
}

// termAfter waits for a job that runs with a higher token, on one of the nodes if any are named.
func (c *cluster) termAfter(earlier term, nodes ...string) (latest term) {
	c.Helper()
	c.eventually(fmt.Sprintf("a term after %v among %v", earlier, nodes), func() bool {
		if terms := c.terms(); len(terms) > 0 {
			latest = terms[len(terms)-1]
		}
		return latest.token > earlier.token && alive(latest.pid) && (len(nodes) == 0 || slices.Contains(nodes, latest.node))
	})
	return latest
}

// killAll returns once the nodes and their guards have gone, since a guard may still run a hook.
func (c *cluster) killAll() {
	var guards []int
	for _, p := range c.started {
		if p.cmd.Process.Signal(syscall.Signal(0)) == nil { // or its ID may be another's by now
			guards = append(guards, childrenOf(p.cmd.Process.Pid)...)
		}
		_ = p.cmd.Process.Kill() // it may have ended
		<-p.ended
	}
	c.started = nil
	c.eventually("the guards to end", func() bool { return !slices.ContainsFunc(guards, alive) })
}

func (c *cluster) finish() {
	c.killAll()
	lock, err := os.Create(c.path("job.lock"))
	c.must(err)
	defer lock.Close()
	c.eventually("the last job to die", func() bool { return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil })
	var last term
	for _, t := range c.terms() {
		if !t.alone || t.token <= last.token {
			c.Errorf("%+v followed %+v", t, last)
		}
		last = t
	}
	for name := range c.nodes {
		if log := c.read(name + ".log"); c.Failed() || strings.Contains(log, "DATA RACE") {
			c.Errorf("the log of %s:\n%s", name, log)
		}
	}
}
