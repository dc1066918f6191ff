package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (c *cluster) copyDirectory(from, to string) {
	c.Helper()
	c.wipe(to)
	c.must(os.CopyFS(c.path(to), os.DirFS(c.path(from))))
}

func (c *cluster) expectNotReady() (said string) {
	c.Helper()
	status, stdout, stderr := c.caucus(append([]string{"status", "--wait", "--timeout", "3s"}, c.access()...)...)
	if status != 1 {
		c.Errorf("status --wait gave %d: %s", status, stdout)
	}
	return stderr
}

func TestDirectoryLostUnderARunningNodeIsNamed(t *testing.T) {
	t.Parallel()
	for want, lose := range map[string]func(dir string) error{
		"deleted":                  os.RemoveAll,
		"caucus.log was truncated": func(dir string) error { return os.Truncate(filepath.Join(dir, "caucus.log"), 0) },
		"caucus.db was truncated":  func(dir string) error { return os.Truncate(filepath.Join(dir, "caucus.db"), 0) },
	} {
		t.Run(want, func(t *testing.T) {
			c := newCluster(t, "a", "b", "c")
			victim := c.startAll(idle).node
			c.must(lose(c.path(victim)))
			c.awaitText(victim+".log", want)
			c.awaitStatusText(want)
			if said := c.expectNotReady(); !strings.Contains(said, victim) {
				t.Errorf("--wait did not name %s: %s", victim, said)
			}
			c.nodes[victim].stop()
			if want != "deleted" {
				c.start(victim, idle)
				c.expectFailure(victim, "is cut short")
				c.wipe(victim)
			}
			c.start(victim, idle)
			c.settled()
		})
	}
}

func TestTokensRiseAfterEveryDirectoryIsPutBack(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	now := c.startAll(idle)
	for _, name := range c.names() {
		c.nodes[name].pause()
	}
	for _, name := range c.names() {
		c.copyDirectory(name, name+".backup")
	}
	c.killAll()
	for range 2 { // the same past twice must not give the same token twice
		for _, name := range c.names() {
			c.copyDirectory(name+".backup", name)
		}
		c.startAll(idle)
		now = c.termAfter(now)
		c.call("transfer", c.others(now.node)[0])
		now = c.termAfter(now)
		c.killAll()
	}
}

func TestOneDirectoryPutBackIsNamed(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.startAll(idle)
	c.nodes["c"].stop() // so that it no longer leads the log, whose leader must remember its progress
	c.copyDirectory("c", "backup")
	c.start("c", idle)
	c.call("status", "--wait", "--timeout", patience.String())
	c.nodes["c"].kill()
	c.copyDirectory("backup", "c")
	c.start("c", idle)
	c.awaitStatusText("older than it was")
	c.nodes["c"].stop()
	c.wipe("c")
	c.start("c", idle)
	c.settled()
}
