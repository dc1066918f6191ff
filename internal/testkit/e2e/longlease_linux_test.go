package e2e

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/caucus/caucus"
)

// powerOff kills the node that runs a term, and leaves its guard no time to prove the crash.
func (c *cluster) powerOff(t term) {
	c.Helper()
	c.nodes[t.node].pause()
	c.must(syscall.Kill(t.guard, syscall.SIGKILL))
	c.nodes[t.node].kill()
}

func (c *cluster) restartAndWait(name string, flags ...string) {
	c.Helper()
	c.nodes[name].stop()
	c.start(name, idle, flags...)
	c.call("status", "--wait", "--timeout", patience.String())
}

func TestLongLeaseSurvivesARollingRestartAndHandsOverAtOnce(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	first := c.startAll(idle, "--lease", longLease)
	followers := c.others(first.node)
	for _, name := range followers {
		c.restartAndWait(name, "--lease", longLease)
	}
	if now := c.settled(); now != first {
		t.Fatalf("restarting the followers ended %+v", first)
	}

	// Each successor has restarted within the lease, and so has every voter that it needs.
	c.restartAndWait(first.node, "--lease", longLease)
	second := c.termAfter(first, followers...)
	c.call("transfer", first.node)
	c.termAfter(second, first.node)
}

func TestLongLeaseIsNotWaitedOutAfterACrashAndRestart(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	first := c.startAll(idle, "--lease", longLease)
	c.nodes[first.node].kill()
	c.start(first.node, idle, "--lease", longLease)
	c.termAfter(first)
}

// A restarted voter assumes that it has just promised a whole lease. The others need not wait for it.
func TestLeaderThatReturnsDoesNotDelayItsSuccessor(t *testing.T) {
	const length, away = 10 * time.Second, 7 * time.Second
	c := newCluster(t, "a", "b", "c")
	first := c.startAll(idle, "--lease", length.String())
	c.powerOff(first)
	time.Sleep(away)
	returned := time.Now()
	c.start(first.node, idle, "--lease", length.String())
	if c.termAfter(first); time.Since(returned) >= length {
		t.Errorf("the successor began %v after the old leader returned", time.Since(returned))
	}
}

func TestDeadLeaderIsShownUnreachableWhileItsLeaseRuns(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	for _, name := range c.names() {
		c.start(name, idle, "--http", c.peers[name], "--lease", longLease)
	}
	first := c.settled()
	fetch := func(path string) string {
		response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + c.peers[c.others(first.node)[0]] + path)
		c.must(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		c.must(err)
		return string(body)
	}
	c.eventually("the metrics to say ready", func() bool { return strings.Contains(fetch("/metrics"), "\ncaucus_ready 1") })
	c.powerOff(first)
	if said := c.expectNotReady(); !strings.Contains(said, first.node) {
		t.Errorf("--wait did not name %s: %s", first.node, said)
	}
	c.awaitRole(first.node, caucus.RoleUnreachable)
	c.eventually("the metrics to say not ready", func() bool { return strings.Contains(fetch("/metrics"), "\ncaucus_ready 0") })
	// The page counts the live members from this.
	c.eventually("the page's status to say unreachable", func() bool { return strings.Contains(fetch("/status"), `"unreachable"`) })
	if terms := c.terms(); len(terms) != 1 {
		t.Errorf("the lease was not waited out: %v", terms)
	}
}
