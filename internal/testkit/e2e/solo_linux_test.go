package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/creack/pty"

	"github.com/caucus/caucus"
)

func TestCommandGetsItsTermAndNoCredentials(t *testing.T) {
	c := newCluster(t, "a")
	c.env = append(c.env, "CAUCUS_NAME=a", "CAUCUS_PEERS=a="+c.peers["a"], "CAUCUS_SECRET_FILE=secret", "CAUCUS_DATA_DIR=a",
		"CAUCUS_LEASE=", "CAUCUS_PRIORITY=overridden", "CAUCUS_STORE_PASSWORD=hunter2", "CAUCUS_TOKEN=1", "CAUCUS_SHARD=7", "CAUCUS_USERS_OWN=kept")
	status, stdout, stderr := c.caucus("run", "--priority", "1", "env")
	got := slices.DeleteFunc(strings.Fields(stdout), func(entry string) bool { return !strings.HasPrefix(entry, "CAUCUS_") })
	if status != 0 || len(got) != 4 || got[0] != "CAUCUS_USERS_OWN=kept" || got[1] != "CAUCUS_ELECTION=default" ||
		len(got[2]) < len("CAUCUS_TOKEN=1000000000000") || got[3] != "CAUCUS_NODE=a" {
		t.Errorf("status %d, variables %v, log %s", status, got, stderr)
	}
	c.refused(2, "CAUCUS_PRIORITY", "run", "env")
}

func TestSidecarLeadsUntilItIsStopped(t *testing.T) {
	c := newCluster(t, "a")
	node := c.launch("a", c.command(t.Context(), c.runArgs("a")...))
	c.awaitLeader("a")
	node.stop()
}

func TestRestartStandsAgain(t *testing.T) {
	c := newCluster(t, "a")
	node := c.start("a", "exit 3", "--restart")
	c.awaitText("a.log", "for=2s")
	node.stop()
	if terms := c.terms(); len(terms) < 2 {
		t.Errorf("the terms are %v", terms)
	}
}

func TestHealthURLGatesTheLead(t *testing.T) {
	c := newCluster(t, "a")
	var ready atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	c.start("a", idle, "--health", server.URL, "--health-timeout", patience.String())
	c.awaitText("a.log", "HTTP status 503")
	c.awaitRole("a", caucus.RoleUnhealthy)
	if terms := c.terms(); len(terms) > 0 {
		t.Errorf("an unhealthy node ran %v", terms)
	}
	ready.Store(true)
	c.termAfter(term{})
}

func TestFullLogPipeCostsNoTerm(t *testing.T) {
	c := newCluster(t)
	unread, log, err := os.Pipe()
	c.must(err)
	defer unread.Close()
	defer log.Close()
	cmd := c.command(t.Context(), "run", "--solo", "--restart", "--", "./job", "yes >&2 & sleep 0.2")
	cmd.Stderr = log
	node := c.launch("solo", cmd)
	c.eventually("a second term", func() bool { return len(c.terms()) >= 2 })
	node.stop()
}

const ctrlC, ctrlZ = "\x03", "\x1a"

// onTerminal runs a node from a shell with job control, which then runs the line after.
func (c *cluster) onTerminal(script, after string) (shell *process, typeIn func(string)) {
	keyboard, terminal, err := pty.Open()
	c.must(err)
	c.Cleanup(func() { _, _ = keyboard.Close(), terminal.Close() })
	cmd := c.command(c.Context())
	cmd.Path = "/bin/sh"
	cmd.Args = []string{"sh", "-mc", `./caucus run --solo --lease 2s --grace 1h -- ./job "$0"; ` + after, script}
	cmd.Stdin, cmd.Stderr, cmd.SysProcAttr.Setctty = terminal, terminal, true
	return c.launch("shell", cmd), func(keys string) {
		_, err := fmt.Fprint(keyboard, keys)
		c.must(err)
	}
}

func TestCommandReadsTheTerminalAndCtrlCIsARequestedStop(t *testing.T) {
	c := newCluster(t)
	shell, typeIn := c.onTerminal(`read line; echo "heard $line"; `+idle, "exit $?")
	typeIn("hello\n")
	c.awaitText("shell.log", "heard hello")
	typeIn(ctrlC)
	shell.expectExit(0)
}

func TestSecondCtrlCDoesNotWaitForTheGrace(t *testing.T) {
	c := newCluster(t)
	_, typeIn := c.onTerminal(`trap '' INT TERM; echo deaf; `+idle, "exit")
	c.awaitText("shell.log", "deaf")
	first := c.termAfter(term{})
	c.eventually("the command to die", func() bool {
		typeIn(ctrlC)
		return !alive(first.pid)
	})
}

func TestCtrlZEndsTheTermAndFgStandsAgain(t *testing.T) {
	c := newCluster(t)
	shell, typeIn := c.onTerminal(idle, "read line; fg")
	first := c.termAfter(term{})
	typeIn(ctrlZ)
	c.eventually("the command to die", func() bool { return !alive(first.pid) })
	typeIn("\n")
	c.termAfter(first)
	typeIn(ctrlC)
	shell.expectExit(0)
}
