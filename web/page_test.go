package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/testkit/browsertest"
	"github.com/caucus/caucus/web"
)

// cluster is a status in which the first name leads, and every link works.
func cluster(names ...string) *caucus.Status {
	status := &caucus.Status{
		Leader: names[0], Token: 7, Node: names[0], Cluster: names[0], Why: names[0], Succession: names[1:],
		Terms: []caucus.Leadership{{Leader: names[0], Token: 7, Cause: caucus.CauseElected, Since: time.Now()}},
	}
	for i, name := range names {
		status.Nodes = append(status.Nodes, caucus.NodeStatus{Name: name, Role: caucus.RoleCandidate, Trouble: name, Ballot: names})
		for _, other := range names[:i] {
			status.Links = append(status.Links, caucus.LinkStatus{From: other, To: name, State: caucus.LinkDirect, RTT: 12})
		}
	}
	status.Nodes[0].Role = caucus.RoleLeader
	return status
}

func TestPageInChromium(t *testing.T) {
	t.Parallel()
	// Members cannot have such a name, but another program may write one into an engine's record.
	const markup = `<img src=x onerror="alert(1)">`
	node := script(*cluster(markup, "b", "c"))
	var down atomic.Bool
	mounted := http.StripPrefix("/under", web.Handler(node))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		mounted.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	page := browsertest.Open(t, server.URL+"/under/")
	expect := func(what, got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("%s: got %q, want %q", what, got, want)
		}
	}

	for _, selector := range []string{".node.leader b", ".members .remarks td", ".choice.leader .name", ".terms th .name", ".why"} {
		expect(selector, page.Text(selector), markup)
	}
	expect("images and controls", page.Eval(`document.querySelectorAll("main img, button").length`), "0")
	expect("outside requests", page.Eval(`performance.getEntriesByType("resource").filter((r) => !r.name.startsWith(location.href)).length`), "0")
	expect("markup from a string", page.Eval(`(() => { try { document.createElement("p").innerHTML = "<b>"; } catch (e) { return e.name; } })()`), "TypeError")

	down.Store(true)
	expect("a lost node", page.Text(".lost h1"), markup+" does not answer")
	down.Store(false)

	names := make([]string, 30)
	for i := range names {
		names[i] = fmt.Sprint("n", i+1)
	}
	node.status.Store(cluster(names...))
	page.Press(`.spoke[title^="n30,"]`)
	expect("the chosen member", page.Text(`.spoke[aria-pressed="true"]:focus b`), "n30")
	expect("links drawn", page.Eval(`document.querySelectorAll(".map line").length`), "29")

	vacant := cluster("a", "b")
	vacant.Leader, vacant.Token, vacant.Why = "", 0, "No leader: an election is under way."
	node.status.Store(vacant)
	expect("no leader", page.Text(".vacant h1"), "No leader")
	expect("what is missing", page.Text(".why"), "An election is under way.")
}
