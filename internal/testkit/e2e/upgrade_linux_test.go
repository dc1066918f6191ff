package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/caucus/caucus/internal/testkit/testserver"
)

// release runs commands of the last release in a cluster's directory.
type release struct {
	*cluster
	binary string
}

// startReleased founds a cluster with the last release, and pins its lead to b.
func startReleased(t *testing.T, flags ...string) (release, term) {
	binary := testserver.Released(t)
	r := release{newCluster(t, "a", "b", "c"), binary}
	for _, name := range r.names() {
		r.start(name, flags...)
	}
	r.call("status", "--wait", "--timeout", patience.String())
	r.call("transfer", "b")
	r.call("status", "--wait", "--timeout", patience.String())
	return r, r.termAfter(term{}, "b")
}

func (r release) start(name string, flags ...string) {
	cmd := r.command(context.Background(), append(r.runArgs(name, flags...), "--", "./job", idle)...)
	cmd.Path, cmd.Args[0] = r.binary, r.binary
	r.launch(name, cmd)
}

func (r release) call(args ...string) {
	r.Helper()
	cmd := r.command(r.Context(), slices.Concat(args, r.access())...)
	cmd.Path = r.binary
	if output, err := cmd.CombinedOutput(); err != nil {
		r.Fatalf("the released %v: %v: %s", args, err, output)
	}
}

func TestReleasedClusterOpensWithItsMembersAndItsPin(t *testing.T) {
	old, _ := startReleased(t)
	c := old.cluster
	// A member that never started is in the stored membership alone.
	old.call("member", "add", "d="+c.address("d", 0))
	last := c.termAfter(term{}, "b")
	c.killAll()
	for _, name := range c.names() {
		c.start(name, idle)
	}
	now := c.termAfter(last, "b")
	c.expectMembers("a", "b", "c", "d")
	if pin := c.status().Pin; pin != "b" {
		t.Errorf("the pin is %q", pin)
	}
	c.awaitText("a.log", "earlier release")

	c.nodes["b"].stop()
	c.termAfter(now, "a", "c")
	old.start("b")
	c.expectFailure("b", "has a newer format (2)")
}

func TestUpgradeOfOneHostAtATimeOverlapsNothing(t *testing.T) {
	t.Parallel()
	// With the leader last, it loses its majority while it holds a lease that the others have promised.
	for _, order := range []string{"b a c", "a b c", "a c b"} {
		t.Run(order, func(t *testing.T) {
			old, last := startReleased(t, "--lease", "5s")
			c := old.cluster
			for i, name := range strings.Fields(order) {
				if i == 2 {
					last = c.termAfter(last, strings.Fields(order)[:2]...)
					c.awaitText(strings.Fields(order)[0]+".log", "caucus/")
				}
				c.nodes[name].kill()
				c.start(name, idle)
			}
			c.settled()
			c.expectMembers("a", "b", "c")
		})
	}
}

func TestReleasedDirectoryCanBeRecoveredFrom(t *testing.T) {
	old, last := startReleased(t)
	c := old.cluster
	c.killAll()
	c.recoverFrom("b")
	c.wipe("a", "c")
	c.startAll(idle)
	c.termAfter(last, "b")
}
