package conformance

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/inject"
	"github.com/caucus/caucus/web"
)

// builtinTests runs the suite on fake time while the servers start, and returns the tests that need real
// sockets. No lease runs out in those, so a long one costs nothing.
func builtinTests(t *testing.T, _ chan<- backend) tests {
	rest := tests{}
	for name, test := range suite {
		if name == "NearestLeads" || name == "TransferPins" {
			rest[name] = func(t *testing.T) { test(t, newGroup(t, backend{lease: patience}).withMesh("a", "b", "c")) }
		} else {
			t.Run(name, func(t *testing.T) { onFakeTime(t, test) })
		}
	}
	return rest
}

// onFakeTime runs a test on the built-in engine, with the members a, b and c unless it names others.
func onFakeTime(t *testing.T, test func(*testing.T, *group)) {
	synctest.Test(t, func(t *testing.T) {
		g := newGroup(t, backend{lease: suiteLease}).withMesh("a", "b", "c")
		g.parts = inject.Parts{Clock: clock.Runtime()}
		test(t, g)
	})
}

// A rollout goes on to the next member when this one is ready, so it must by then count towards a majority.
func TestMemberIsNotReadyUntilItVotes(t *testing.T) {
	onFakeTime(t, func(t *testing.T, g *group) {
		inLine(g, map[string]time.Duration{"a": 0, "b": 20 * time.Millisecond, "c": 40 * time.Millisecond})
		g.candidates("a", "b", "c")
		g.agree(g.next())
		g.close("c")
		wiped := g.start("c", func(c *caucus.Config) { c.DataDir = t.TempDir() })
		handler := web.HandlerFor(wiped.Node, web.Options{})
		joining := func(node string) bool {
			return slices.ContainsFunc(g.members[node].Status().Nodes, func(n caucus.NodeStatus) bool { return n.Name == "c" && n.Role == caucus.RoleJoining })
		}
		sawJoining := false
		eventually(t, "c is ready", func() bool {
			synctest.Wait()
			answer := httptest.NewRecorder()
			handler.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/readyz", nil))
			if joining("c") && answer.Code != http.StatusServiceUnavailable {
				t.Errorf("with no vote, c answers %d", answer.Code)
			}
			sawJoining = sawJoining || joining("a")
			return answer.Code == http.StatusOK
		})
		if !sawJoining {
			t.Error("c was ready before it had been taken back as a member with no vote")
		}
	})
}
