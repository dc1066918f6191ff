package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/caucus/caucus/internal/testkit/browsertest"
)

func start(t *testing.T) *Cluster {
	t.Helper()
	cluster, err := Start(t.Context(), true)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Close(); err != nil {
			t.Error(err)
		}
		if _, err := os.Stat(cluster.dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s was left behind", cluster.dir)
		}
	})
	return cluster
}

func TestTour(t *testing.T) {
	t.Parallel()
	synctest.Test(t, testTour)
}

func testTour(t *testing.T) {
	var text strings.Builder
	cluster := start(t)
	result, err := cluster.Tour(t.Context(), &text)
	t.Log(text.String())
	if err := errors.Join(err, result.Check()); err != nil {
		t.Fatal(err)
	}
	for _, i := range []int{1, 4} {
		if step := result.Steps[i]; step.NewTerms == 0 || step.Token <= result.Steps[i-1].Token {
			t.Errorf("no new term followed: %+v", step)
		}
	}
	for i, nodes := range map[int]int{6: 5, 7: 4, 8: 5} {
		if owners := slices.Compact(slices.Sorted(slices.Values(result.Steps[i].Owners))); len(owners) != nodes || owners[0] == "" {
			t.Errorf("the shards are not all on %d nodes: %+v", nodes, result.Steps[i])
		}
	}
	recorded, err := view{cluster}.Client().History(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var details []string
	for _, term := range recorded.Terms {
		if details = append(details, term.Detail); term.Cause == "resigned" {
			t.Errorf("a killed leader handed over to %s", term.Leader)
		}
	}
	if all := strings.Join(details, "; "); !strings.Contains(all, "crashed") || !strings.Contains(all, "silent") {
		t.Errorf("the cluster did not see both a proved crash and silence: %s", all)
	}
	if strings.Contains(text.String(), "\x1b") || !strings.Contains(text.String(), "No overlap") {
		t.Error("the story is not plain text that ends in its verdict")
	}
}

func TestTourStopsWhenAsked(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := start(t).Tour(ctx, io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestControlsRefuseOtherSitesAndBadInput(t *testing.T) {
	t.Parallel()
	cluster := start(t)
	before := fmt.Sprint(cluster.faults())
	for _, test := range []struct {
		method, path, header, value string
		want                        int
	}{
		{"PUT", "/demo/killed/us-east-1", "Sec-Fetch-Site", "cross-site", http.StatusForbidden},
		{"PUT", "/demo/cut/us-east-1/eu-west-1", "Sec-Fetch-Site", "same-site", http.StatusForbidden},
		{"PUT", "/demo/rule/mean", "Origin", "https://other.example", http.StatusForbidden},
		{"GET", "/demo/killed/us-east-1", "Sec-Fetch-Site", "cross-site", http.StatusNotFound},
		{"PUT", "/demo/killed/mars", "Sec-Fetch-Site", "same-origin", http.StatusBadRequest},
		{"PUT", "/demo/cut/us-east-1/mars", "Sec-Fetch-Site", "same-origin", http.StatusBadRequest},
		{"PUT", "/demo/rule/coin", "Sec-Fetch-Site", "same-origin", http.StatusBadRequest},
	} {
		answer, request := httptest.NewRecorder(), httptest.NewRequest(test.method, test.path, nil)
		request.Header.Set(test.header, test.value)
		cluster.Handler().ServeHTTP(answer, request)
		if answer.Code != test.want {
			t.Errorf("%+v: got %d", test, answer.Code)
		}
	}
	if after := fmt.Sprint(cluster.faults()); after != before {
		t.Errorf("refused requests changed %s to %s", before, after)
	}
}

func TestNodesCanStillBeRevivedOnceAllAreKilled(t *testing.T) {
	t.Parallel()
	cluster := start(t)
	for _, name := range regions() {
		cluster.kill(name, crashed)
	}
	if status := (view{cluster}).Status(); len(status.Nodes) != 5 || len(status.Links) != 10 {
		t.Errorf("the page would have nothing to click: %+v", status)
	}
	cluster.running.Wait()
	if status := (view{cluster}).Election(shardedElection).Status(); len(status.Nodes) != 5 || len(status.Links) != 10 {
		t.Errorf("the shards' page would have nothing to click: %+v", status)
	}
	if err := cluster.revive(t.Context(), "eu-west-1"); err != nil {
		t.Fatal(err)
	}
	if status := (view{cluster}).Status(); status.Node != "eu-west-1" {
		t.Errorf("the status is not the revived node's: %+v", status)
	}
}

func TestAClickKillsTheLeaderAndAnotherLeads(t *testing.T) {
	t.Parallel()
	cluster := start(t)
	server := httptest.NewServer(cluster.Handler())
	t.Cleanup(server.Close)
	page := browsertest.Open(t, server.URL)

	cluster.standForShards()
	first := page.Text(".node.leader b")
	node := fmt.Sprintf(`[data-node="%s"]`, first)
	page.Click(node)
	page.Await(node + `[title^="Revive"]`)
	if next := page.Text(".node.leader:not(" + node + ") b"); cluster.member(next).killed() || !cluster.member(first).killed() {
		t.Errorf("%s leads after a click on %s, with %+v", next, first, cluster.faults())
	}
	page.Await(".terms .badge.failover")

	page.Press(node)
	page.Await(node + ":is(.candidate, .leader):focus")

	const link = `[data-link="ap-northeast-1 ap-southeast-2"]`
	page.Press(link)
	page.Await(link + ".cut.relayed")
	page.Hover("h1", 0, 0)
	page.Eval("document.activeElement.blur()")
	page.Picture("demo")
	page.Press(link)
	page.Await(link + ".direct:not(.cut)")

	page.Press(`[data-rule="quorum"]`)
	page.Await(`[data-rule="quorum"][aria-pressed="true"]`)
	page.Await(`.members:not(:has(.bar))`) // the nodes have dropped their ballots' scores

	page.Press(`.elections a[href$="=orders"]`)
	page.Await(".shards .holders li")
	page.Press(`[data-death="silence"]`)
	page.Press(node)
	page.Await(node + `[title^="Revive"]`)
	page.Await(`.hero:not(.vacant) ~ .cards .holders li:nth-child(4):last-child`)
	if fate := cluster.member(first).fate.Load(); fate != unplugged {
		t.Errorf("the fate of %s is %d, want silence", first, fate)
	}

	if terms := cluster.terms.read(); terms.overlap(0) > 0 || !terms.tokensRise() {
		t.Errorf("terms overlap or tokens fall: %+v", terms)
	}
}
