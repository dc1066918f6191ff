package conformance

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/web"
)

func TestBuiltin(t *testing.T) {
	t.Parallel()
	for name, test := range suite {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onBuiltin(t, test)
		})
	}
}

// onBuiltin runs a test on the built-in engine, with the members a, b and c unless it names others.
func onBuiltin(t *testing.T, test func(*testing.T, *group)) {
	onFakeTime(t, backend{lease: suiteLease}, func(t *testing.T, g *group) { test(t, g.withMesh("a", "b", "c")) })
}

// A rollout goes on to the next member when this one is ready, so it must by then count towards a majority.
func TestMemberIsNotReadyUntilItVotes(t *testing.T) {
	onBuiltin(t, func(t *testing.T, g *group) {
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
