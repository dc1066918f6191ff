package web_test

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/caucustest"
	"github.com/caucus/caucus/internal/job/cron/jobstate"
	"github.com/caucus/caucus/internal/testkit/browsertest"
	"github.com/caucus/caucus/web"
)

//go:embed testdata/looks.js
var looks string

const (
	longToken = 1798876425757123
	// days reads as "3 d 2 h" for half an hour either way, and its date is never today's, whenever the test runs.
	days = 74*time.Hour + 30*time.Minute
)

// cluster is a status in which the first name leads, and every link works.
func cluster(names ...string) *caucus.Status {
	status := &caucus.Status{
		Election: "default", Shards: 1, Leader: names[0], Token: longToken, Node: names[0], Cluster: "shop", Connected: true,
		Why: names[0], Succession: names[1:], Lease: 120_000,
		Terms: []caucus.Leadership{{
			Leader: names[0], Token: longToken, Cause: caucus.CauseFailover, Detail: names[1] + " fell silent", Since: time.Now().Add(-days),
		}},
	}
	for i, name := range names {
		node := caucus.NodeStatus{Name: name, Role: caucus.RoleCandidate, Score: new(float64(len(names) - i)), MeanRTT: 120, QuorumRTT: 80, Ballot: names}
		for place := range names {
			node.BallotRTT = append(node.BallotRTT, caucus.Millis(100+place))
		}
		status.Nodes = append(status.Nodes, node)
		for _, other := range names[:i] {
			status.Links = append(status.Links, caucus.LinkStatus{From: other, To: name, State: caucus.LinkDirect, RTT: 212})
		}
	}
	status.Nodes[0].Role = caucus.RoleLeader
	status.Nodes[1].Trouble = names[1] + " has lost its data directory; remove it with 'caucus member remove', then add it again"
	return status
}

func numbered(format string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf(format, i+1)
	}
	return names
}

// largest is a status at the cluster's limits: 4,096 elections, and just under 100,000 shards.
func largest() *caucus.Status {
	status, workers := cluster("a", "b", "c"), numbered("worker-7d9f8b6c5-%03d", 200)
	status.Election, status.Shards, status.Leader, status.Token = "orders", 4096, "", 0
	status.Totals = caucus.Totals{Elections: 4096, Shards: 98_281, Clients: 500}
	for shard := range status.Shards {
		status.Owners = append(status.Owners, caucus.ShardStatus{Shard: shard, Leader: workers[shard%20], Token: longToken})
	}
	status.Owners[77].Leader = ""
	for _, name := range workers {
		status.Nodes = append(status.Nodes, caucus.NodeStatus{Name: name, Client: true, Role: caucus.RoleLeader, Held: 490})
	}
	for i, name := range numbered("tenant-%04d", 4094) {
		e := caucus.ElectionStatus{Name: name, Shards: 23, Candidates: 4, Holders: map[string]int{workers[i%200]: 12, workers[(i+1)%200]: 11}}
		if name == "tenant-4000" {
			e.Shards++
		}
		status.Elections = append(status.Elections, e)
	}
	for _, job := range [][2]string{{"report", jobstate.Succeeded}, {"backup", "exit status 3"}} {
		name, result := job[0], job[1]
		status.Elections = append(status.Elections, caucus.ElectionStatus{
			Name: jobstate.Prefix + name, Shards: 1, Candidates: 3, Holders: map[string]int{"b": 1}, Job: &caucus.JobStatus{
				Schedule: "0 3 * * *", Result: result, Node: "b", Runs: 9,
				LastRun: time.Now().Add(24*time.Hour - days), NextRun: time.Now().Add(days),
			},
		})
	}
	return status
}

// browser is a page, and the checks that its tests share.
type browser struct {
	browsertest.Page
	t *testing.T
}

func (b browser) expect(selector, want string) {
	b.t.Helper()
	b.Until(fmt.Sprintf(`[...document.querySelectorAll(%q)].some((e) => e.textContent.includes(%q))`, selector, want))
}

func (b browser) expectSoundLooks(name string) {
	b.t.Helper()
	// Each look begins at the width that the last ended at, so it sees the page as a new status drew it.
	for _, width := range []int64{390, 320, 1280, 390} {
		scheme := "light"
		if width == 390 {
			scheme = "dark"
		}
		b.Screen(width, scheme)
		b.Picture(fmt.Sprint(name, "-", width))
		// A busy machine makes the node late now and then, and the page is greyed meanwhile.
		if faults := b.When(`!document.querySelector(".lost")`, looks); faults != "" {
			b.t.Errorf("%s, at %d px in %s: %s", name, width, scheme, faults)
		}
	}
}

// TestPageInChromium shares one browser among its parts, because starting one is what costs most.
func TestPageInChromium(t *testing.T) {
	t.Parallel()
	node := script(*cluster("a", "b"))
	var hung, down atomic.Bool
	mounted := http.StripPrefix("/under", web.Handler(node))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for hung.Load() && r.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		mounted.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	fleet := httptest.NewUnstartedServer(nil)
	t.Cleanup(fleet.Close)
	page := browser{browsertest.Open(t, server.URL+"/under/"), t}

	checkNamesStayText(page, node)
	checkOneElection(page, node)

	// The page must stop naming a leader without waiting for its request to time out, so here none ever does.
	page.Eval(`AbortSignal.timeout = () => new AbortController().signal`)
	hung.Store(true)
	page.expect(".lost h1", " does not answer")
	page.Until(`!document.title.includes("leads")`)
	hung.Store(false)
	page.expect("h1", " leads")
	down.Store(true)
	page.expect(".lost .pulse", "offline")
	down.Store(false)

	checkManyMembers(page, node)
	checkTheLargestCluster(page, node)
	checkARealFleet(page, fleet)
}

func checkNamesStayText(page browser, node *scripted) {
	// Members cannot have such a name, but another program may write one into an engine's record.
	const markup = `<img src=x>`
	node.status.Store(cluster(markup, markup+"2", "c"))
	for _, selector := range []string{".node.leader b", ".members .remarks", ".choice.leader .name", ".terms th .name", ".terms .remarks", ".why"} {
		page.expect(selector, markup)
	}
	page.Until(`document.querySelectorAll("main img, button").length === 0`)
	page.Until(`performance.getEntriesByType("resource").every((r) => r.name.startsWith(location.href))`)
	page.Until(`(() => { try { document.createElement("p").innerHTML = "<b>"; } catch (e) { return e.name === "TypeError"; } })()`)
}

func checkOneElection(page browser, node *scripted) {
	regions := []string{"us-east-1", "us-west-2", "eu-west-1", "ap-northeast-1", "ap-southeast-2"}
	vacant := cluster(regions...)
	vacant.Leader, vacant.Token, vacant.Why, vacant.Connected = "", 0, "No leader: a majority is out of reach.", false
	node.status.Store(vacant)
	page.expect(".vacant h1", "No leader")
	page.expect(".why", "A majority is out of reach.")
	page.Until(`!document.querySelector(".members").textContent.includes("80 ms")`) // there is no quorum to time

	silent := cluster(regions...) // its lease is long, so its term has yet to end
	silent.Nodes[0].Role = caucus.RoleUnreachable
	node.status.Store(silent)
	page.expect(".vacant h1", "us-east-1 is unreachable")

	status := cluster(regions...)
	status.Nodes[1].Role = caucus.RoleUnreachable
	status.Nodes[3].Demotion = &caucus.Demotion{Failures: 4, Until: time.Now().Add(days), Detail: "exit status 1"}
	node.status.Store(status)
	page.expect(`[data-node="eu-west-1"]`, "next in line")
	page.expect(".members .remarks", "after 4 failures: exit status 1")
	page.expect(".ballots tbody tr", "us-east-1100us-west-2101") // the ballot's own figures, and not the links'
	page.expect(".facts .lease", "2 min")
	page.expect(".facts .reach", "4 of 5")
	page.expect(".facts .age", "3 d 2 h") // by the cluster's history, however young the node is
	page.expect(".terms .remarks", "us-west-2 fell silent")
	page.expectSoundLooks("one")
}

func checkManyMembers(page browser, node *scripted) {
	node.status.Store(cluster(numbered("payments-scheduler-prod-eu-west-%02d", 12)...))
	page.expect(".spoke b", "west-12")
	page.expect(".choice .name", "west-12")
	page.expectSoundLooks("twelve")

	node.status.Store(cluster(append(numbered("pay-eu-scheduler-production-%d", 3), numbered("pay-us-scheduler-production-%d", 3)...)...))
	page.Until(`document.querySelectorAll(".node").length === 6`)
	page.expectSoundLooks("six")

	node.status.Store(cluster(numbered("n%d", 30)...))
	page.Press(`.spoke[title^="n30,"]`)
	page.expect(`.spoke[aria-pressed="true"]:focus b`, "n30")
	page.Until(`document.querySelectorAll(".map line").length === 29`)
}

func checkTheLargestCluster(page browser, node *scripted) {
	node.status.Store(largest())
	page.expect("h1", "1 shard unowned")
	page.expect(".elections tbody tr:first-child", "tenant-4000")
	page.expect(".jobs tbody tr:first-child", "backup0 3 * * *failed2 d 2 h agoin 3 d 2 hb")
	page.expect(".jobs .remarks", "exit status 3, on b")
	page.Until(`document.querySelectorAll("*").length < 4000`)
	page.t.Log("ms to redraw the largest cluster, at best:", page.Eval(`Math.min(...Array.from({ length: 10 }, () => {
		const began = performance.now();
		dispatchEvent(new Event("resize"));
		document.body.getBoundingClientRect();
		return performance.now() - began;
	})).toFixed()`))
	checkTheFocusFollowsItsRow(page, node)
	page.Type(".lookup input", "4095")
	page.expect(".lookup output", "Shard 4095: worker-7d9f8b6c5-016")
	page.expectSoundLooks("largest")
	page.Type(".elections input", "t-3999")
	page.Until(`document.querySelector(".elections tbody th").textContent === "tenant-3999"`)
	node.status.Store(cluster("a", "b"))
}

func checkTheFocusFollowsItsRow(page browser, node *scripted) {
	page.Type(`.elections a[href$="tenant-0003"]`, "")
	status := largest()
	status.Elections[9].Shards++ // it lacks a holder, and so goes to the top
	node.status.Store(status)
	page.expect(".elections tbody tr:first-child", "tenant-0010")
	if focused := page.Text(":focus"); focused != "tenant-0003" {
		page.t.Errorf("the focus went from tenant-0003 to %s", focused)
	}
}

func checkARealFleet(page browser, server *httptest.Server) {
	members := caucustest.New(page.t)
	var nodes []*caucus.Node
	for _, name := range numbered("worker-%d", 3) {
		node := members.Start(caucus.Config{Name: name, Advertise: name + ":8080", RideOut: 20 * time.Second})
		stand(page.t, node.Shards("orders", 64).Lead)
		stand(page.t, node.Election("billing").Lead)
		nodes = append(nodes, node)
	}
	server.Config.Handler = web.HandlerFor(nodes[0], web.Options{})
	server.Start()
	page.Visit(server.URL)
	page.expect("h1", "2 elections")
	page.expect(".elections", "3 nodes, 21–22 each")
	page.expect(".facts .clients", "3")
	page.expect(".terms", "orders #")
	page.expectSoundLooks("fleet")

	page.Visit(server.URL + "/" + page.Eval(`document.querySelector('.elections a[href$="orders"]').search`))
	page.expect("h1", "All 64 shards are owned")
	if err := members.Client().Drain(context.WithoutCancel(page.t.Context()), "worker-3"); err != nil {
		page.t.Fatal(err)
	}
	page.expect(".holders", "worker-132worker-232")
	page.expect(".terms .badge", "drain")
	page.expectSoundLooks("shards")

	page.Visit(server.URL + "/?election=" + strings.Repeat("x", 200))
	page.expect(".why", "The election's name")
}
