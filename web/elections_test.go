package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/caucustest"
	"github.com/caucus/caucus/internal/job/cron/jobstate"
	"github.com/caucus/caucus/web"
)

// stand calls lead until the test ends.
func stand(t testing.TB, lead func(context.Context, func(context.Context, *caucus.Term) error) error) {
	var leading sync.WaitGroup
	t.Cleanup(leading.Wait)
	leading.Go(func() {
		_ = lead(t.Context(), func(ctx context.Context, _ *caucus.Term) error {
			<-ctx.Done()
			return nil
		})
	})
}

// startFleet has a lead billing, and a and b own two shards of orders each. It needs fake time.
func startFleet(t *testing.T) (members *caucustest.Cluster, a, b *caucus.Node) {
	members = caucustest.New(t)
	a, b = members.Start(caucus.Config{Name: "a", Advertise: "a:80"}), members.Start(caucus.Config{Name: "b", Advertise: "b:80"})
	stand(t, a.Election("billing").Lead)
	stand(t, a.Shards("orders", 4).Lead)
	stand(t, b.Shards("orders", 4).Lead)
	for shard, name := range []string{"a", "b", "a", "b"} {
		members.Move("orders", shard, name)
	}
	time.Sleep(time.Second)
	return members, a, b
}

func expectAnswer(t *testing.T, handler http.Handler, path string, code int, parts ...string) {
	t.Helper()
	answer := ask(handler, "GET", path)
	if answer.Code != code {
		t.Errorf("%s gave %d, want %d: %.500s", path, answer.Code, code, answer.Body)
	}
	for _, part := range parts {
		if text, unwanted := strings.CutPrefix(part, "!"); strings.Contains(answer.Body.String(), text) == unwanted {
			t.Errorf("%s: want %q in:\n%s", path, part, answer.Body)
		}
	}
}

func TestRequestsNameAnElectionAndAShard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, a, b := startFleet(t)
		billing, orders := web.HandlerFor(a, web.Options{Election: "billing"}), web.HandlerFor(b, web.Options{Election: "orders", Shards: 4})
		expectAnswer(t, billing, "/leader", 200, `"leader":"a"`, `"advertise":"a:80","election":"billing"`)
		expectAnswer(t, billing, "/leader?election=orders&shard=2", 200, `"election":"orders","shard":2`)
		expectAnswer(t, billing, "/leader?election=orders&shard=1", 503, `"leader":"b"`, `"advertise":"b:80"`, `"valid_for_ms":0`)
		expectAnswer(t, billing, "/leader?election=absent", 503, `"leader":null`)
		expectAnswer(t, orders, "/leader?shard=1", 200, `"leader":"b"`)
		expectAnswer(t, orders, "/leader?election=billing", 503, `"leader":"a"`)

		expectAnswer(t, billing, "/status", 200, `{"leader":"a"`, `"election":"billing","shards":1`, `"holders":{"a":2,"b":2}`)
		expectAnswer(t, billing, "/status?election=orders&shard=3", 200, `{"leader":"b"`, `"owners":[{"shard":3,`)
		expectAnswer(t, billing, "/history", 200, `"election":"billing"`, `!"election":"orders"`)
		expectAnswer(t, billing, "/history?election=*", 200, `"election":"billing"`, `"election":"orders"`)
		expectAnswer(t, orders, "/history?shard=1&last=1", 200, `"shard":1,"leader":"b"`, `"ended":null`, "!},{")

		for query, cause := range map[string]string{
			"election=":               "name",
			"election=a+b":            "name",
			"election=%zz":            "cannot read the query",
			"election=a&election=b":   "at most one election",
			"shard=x":                 `shard "x" is not a number`,
			"shard=-1":                "no shard -1",
			"shard=4":                 "from 0 to 3",
			"election=new&shard=4096": "from 0 to 4095",
		} {
			for _, path := range []string{"/leader?", "/status?", "/history?", "/events?"} {
				expectAnswer(t, orders, path+query, 400, cause)
			}
		}
		expectAnswer(t, orders, "/history?last=0", 400, "last")
		// An answer for shard 0 would pass for one about all the shards.
		expectAnswer(t, orders, "/leader", 400, "has 4 shards; add shard=N")
		expectAnswer(t, billing, "/leader?election=orders", 400, "has 4 shards")
	})
}

func TestEventsFollowShards(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		members, _, _ := startFleet(t)
		outsider := web.Handler(members.Start(caucus.Config{Name: "c"})) // it does not know the count of shards
		listen := func(path string) *httptest.ResponseRecorder {
			answer := httptest.NewRecorder()
			go outsider.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), "GET", path, nil))
			return answer
		}
		all, one := listen("/events?election=orders"), listen("/events?election=orders&shard=2")
		time.Sleep(5 * time.Second)
		members.Move("orders", 2, "b")
		time.Sleep(time.Second)
		synctest.Wait()
		for answer, want := range map[*httptest.ResponseRecorder]string{all: "map[0:a:80 1:b:80 2:b:80 3:b:80]", one: "map[2:b:80]"} {
			latest := map[int]string{}
			for line := range strings.FieldsFuncSeq(answer.Body.String(), func(r rune) bool { return r == '\n' }) {
				var event caucus.Leadership
				if err := json.Unmarshal([]byte(strings.TrimPrefix(line, "data: ")), &event); err != nil {
					t.Fatal(line, err)
				}
				latest[event.Shard] = event.Advertise
			}
			if got := fmt.Sprint(latest); got != want {
				t.Errorf("got %s, want %s, from:\n%s", got, want, answer.Body)
			}
		}
	})
}

func TestEndlessNamesAreRefusedAndSpareTheNodesOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := solo(t)
		stand(t, node.Election("billing").Lead)
		time.Sleep(5 * time.Second)
		handler := web.Handler(node)
		for i := range 20 {
			expectAnswer(t, handler, fmt.Sprint("/status?election=e", i), 200)
		}
		expectAnswer(t, handler, "/status?election=e20", 429, "20 other elections a second")
		for i := range 4096 {
			expectAnswer(t, handler, fmt.Sprint("/leader?election=e", i), 503)
		}
		for _, path := range []string{"/leader", "/status", "/history", "/events"} {
			expectAnswer(t, handler, path+"?election=more", 429, "4096 other elections")
		}
		expectAnswer(t, handler, "/leader?election=e7", 503)
		expectAnswer(t, handler, "/leader?election=billing", 200)
		expectAnswer(t, handler, "/status", 200)
		time.Sleep(121 * time.Second)
		expectAnswer(t, handler, "/leader?election=more", 503)
	})
}

func TestAClientIsReadyWhileItIsConnected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		members, a, _ := startFleet(t)
		handler := web.HandlerFor(a, web.Options{Election: "billing"})
		expectAnswer(t, handler, "/readyz", 200)
		expectAnswer(t, handler, "/metrics", 200, "\ncaucus_has_leader 1", "\ncaucus_is_leader 1", "\ncaucus_ready 1", "\ncaucus_shards_held 3",
			`caucus_info{caucus_cluster="caucus",election="billing",name="a"} 1`, "!caucus_shards_unowned")
		members.Cut("a")
		time.Sleep(10 * time.Second)
		expectAnswer(t, handler, "/readyz", 503, "not ready: ")
		expectAnswer(t, handler, "/healthz", 200)
		expectAnswer(t, handler, "/metrics", 200, "\ncaucus_has_leader 0", "\ncaucus_connected 0", "\ncaucus_shards_held 0")
		members.Heal("a")
		time.Sleep(20 * time.Second)
		expectAnswer(t, handler, "/readyz", 200)
	})
}

func TestAMemberThatOnlyServesIsNotLeaderlessAndHasFewSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := solo(t)
		handler := web.HandlerFor(node, web.Options{})
		series := func() int { return strings.Count(ask(handler, "GET", "/metrics").Body.String(), "\ncaucus_") }
		time.Sleep(5 * time.Second)
		expectAnswer(t, handler, "/readyz", 200)
		expectAnswer(t, handler, "/metrics", 200, "!caucus_has_leader", "\ncaucus_ready 1", "\ncaucus_elections 0")
		idle := series()

		stand(t, node.Shards("orders", 512).Lead)
		for i := range 100 {
			stand(t, node.Election(fmt.Sprint("e", i)).Lead)
		}
		time.Sleep(5 * time.Second)
		client := node.Client()
		client.Election = "e1"
		if err := client.Transfer(t.Context(), "solo"); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		expectAnswer(t, handler, "/metrics", 200, "!caucus_has_leader", "\ncaucus_elections 101\n", "\ncaucus_shards 612\n",
			"\ncaucus_shards_held 612\n", "\ncaucus_shards_unowned 0\n", "\ncaucus_pins 1\n")
		if busy := series(); busy != idle {
			t.Errorf("the series went from %d to %d", idle, busy)
		}

		stand(t, node.Lead)
		time.Sleep(time.Second)
		expectAnswer(t, handler, "/metrics", 200, "\ncaucus_has_leader 1")

		if err := client.Drain(t.Context(), "solo"); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		expectAnswer(t, handler, "/metrics", 200, "\ncaucus_has_leader 0", "\ncaucus_nodes_drained 1\n", "\ncaucus_shards_unowned 613\n")
	})
}

func TestMetricsCountJobsAndNameAFewThatFail(t *testing.T) {
	status := caucus.Status{Connected: true}
	add := func(name string, candidates int, job caucus.JobStatus) {
		status.Elections = append(status.Elections, caucus.ElectionStatus{Name: jobstate.Prefix + name, Candidates: candidates, Job: &job})
	}
	past := time.Now().Add(-time.Hour)
	add("removed", 0, caucus.JobStatus{Result: "exit status 1", NextRun: past})
	add("long", 1, caucus.JobStatus{Result: jobstate.Running, NextRun: past})
	add("late", 1, caucus.JobStatus{Result: jobstate.Succeeded, NextRun: past})
	for _, name := range numbered("j%d", 30) {
		add(name, 1, caucus.JobStatus{Result: "exit status 1"})
	}
	expectAnswer(t, web.Handler(script(status)), "/metrics", 200, "\ncaucus_cron_jobs 32\n", "\ncaucus_cron_jobs_failing 30\n",
		"\ncaucus_cron_jobs_late 1\n", `caucus_cron_job_failing{cron_job="j20"} 1`, `!"j21"`, "!removed")
}
