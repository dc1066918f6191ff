package web_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/inject"
	"github.com/caucus/caucus/web"
)

// solo starts a real node. Its lease outlasts the stalls of a busy machine, and its clock may be a fake one.
func solo(t testing.TB) *caucus.Node {
	t.Helper()
	node, err := caucus.Start(inject.With(t.Context(), inject.Parts{Clock: clock.Runtime()}), caucus.Config{Solo: true, Lease: 2 * time.Second})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { node.Close() })
	return node
}

// lead returns once the node leads. resign returns once it has released the lease.
func lead(t testing.TB, node *caucus.Node) (token uint64, resign func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	tokens := make(chan uint64, 1)
	var leading sync.WaitGroup
	leading.Go(func() {
		_ = node.Lead(ctx, func(ctx context.Context, term *caucus.Term) error {
			tokens <- term.Token()
			<-ctx.Done()
			return nil
		})
	})
	return <-tokens, func() { cancel(); leading.Wait() }
}

// scripted is a node that says what it is told to.
type scripted struct {
	status atomic.Pointer[caucus.Status]
	asked  atomic.Int64
}

func script(status caucus.Status) *scripted {
	s := &scripted{}
	s.status.Store(&status)
	return s
}

func (s *scripted) Name() string          { return s.status.Load().Node }
func (s *scripted) Term() *caucus.Term    { return nil }
func (s *scripted) Status() caucus.Status { s.asked.Add(1); return *s.status.Load() }

func (s *scripted) Leader() caucus.Leadership {
	status := s.status.Load()
	return caucus.Leadership{Leader: status.Leader, Token: status.Token}
}

func (s *scripted) Watch(ctx context.Context) <-chan caucus.Leadership {
	changes := make(chan caucus.Leadership, 1)
	changes <- s.Leader()
	context.AfterFunc(ctx, func() { close(changes) })
	return changes
}

func ask(handler http.Handler, method, path string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(method, path, nil))
	return answer
}

func expectCode(t *testing.T, handler http.Handler, path string, want int, methods ...string) {
	t.Helper()
	for _, method := range methods {
		if got := ask(handler, method, path).Code; got != want {
			t.Errorf("%s %s gave %d, want %d", method, path, got, want)
		}
	}
}

func TestLeaderVouchesOnlyForWhatAReleaseWaitsOut(t *testing.T) {
	t.Parallel()
	node := solo(t)
	handler := web.Handler(node)
	expectCode(t, handler, "/leader", http.StatusServiceUnavailable, "GET", "HEAD", "OPTIONS")

	token, resign := lead(t, node)
	expectCode(t, handler, "/leader", http.StatusOK, "GET", "HEAD", "OPTIONS")
	var answer struct {
		Leader   string
		Token    uint64
		ValidFor int64 `json:"valid_for_ms"`
	}
	asked := time.Now()
	if err := json.Unmarshal(ask(handler, "GET", "/leader").Body.Bytes(), &answer); err != nil {
		t.Fatal(err)
	}
	if answer.Leader != "solo" || answer.Token != token || answer.ValidFor <= 0 {
		t.Fatalf("got %+v, want a valid term of solo with token %d", answer, token)
	}

	resign()
	if took, promised := time.Since(asked), time.Duration(answer.ValidFor)*time.Millisecond; took < promised {
		t.Errorf("the lease was released %v into a promise of %v", took, promised)
	}
	expectCode(t, handler, "/leader", http.StatusServiceUnavailable, "GET", "HEAD", "OPTIONS")
}

func TestNewsOfALeaderIsNoTerm(t *testing.T) {
	for _, leader := range []string{"a", "b"} {
		answer := ask(web.Handler(script(caucus.Status{Node: "a", Leader: leader, Token: 7})), "GET", "/leader")
		want := fmt.Sprintf(`{"leader":%q,"token":7,"valid_for_ms":0}`+"\n", leader)
		if answer.Code != http.StatusServiceUnavailable || answer.Body.String() != want {
			t.Errorf("got %d %s, want 503 %s", answer.Code, answer.Body, want)
		}
	}
}

func TestHealthFollowsTheNodeAndNotTheLead(t *testing.T) {
	node := solo(t)
	handler := web.Handler(node)
	expectCode(t, handler, "/healthz", http.StatusOK, "GET", "HEAD", "OPTIONS")
	node.Close()
	expectCode(t, handler, "/healthz", http.StatusServiceUnavailable, "GET")
}

func TestANodeHasNoControls(t *testing.T) {
	handler := web.Handler(solo(t))
	for _, path := range []string{"/", "/leader", "/status", "/events", "/healthz", "/metrics"} {
		expectCode(t, handler, path, http.StatusMethodNotAllowed, "POST", "PUT", "DELETE")
	}
	expectCode(t, handler, "/demo/killed/solo", http.StatusNotFound, "PUT")
}

func TestClientsShareOneStatusThatKeepsUpWithTheLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := script(caucus.Status{Leader: "a", Token: 1})
		handler := web.Handler(node)
		var clients sync.WaitGroup
		for range 50 {
			clients.Go(func() { ask(handler, "GET", "/status") })
		}
		clients.Wait()
		ask(handler, "GET", "/metrics")
		if asked := node.asked.Load(); asked != 1 {
			t.Errorf("the node was asked %d times in one instant, want 1", asked)
		}

		node.status.Store(&caucus.Status{Leader: "b", Token: 2})
		if body := ask(handler, "GET", "/status").Body.String(); !strings.HasPrefix(body, `{"leader":"b","token":2,`) {
			t.Errorf("the status lags behind the leader: %s", body)
		}
		node.status.Store(&caucus.Status{Leader: "b", Token: 2, Ready: true})
		time.Sleep(time.Second)
		if body := ask(handler, "GET", "/status").Body.String(); !strings.Contains(body, `"ready":true`) {
			t.Errorf("the status is a second old: %s", body)
		}
	})
}

func TestMetrics(t *testing.T) {
	node := solo(t)
	lead(t, node)
	follower := script(caucus.Status{
		Node: "b", Leader: "a", Token: 1798876425757, Lease: 500, Changes: map[caucus.Cause]uint64{caucus.CauseFailover: 2},
		Links: []caucus.LinkStatus{
			{From: "a", To: "b", State: caucus.LinkRelayed, RTT: 62.5},
			{From: "a", To: "c", State: caucus.LinkDirect, RTT: 1},
			{From: "b", To: "c", State: caucus.LinkDead},
		},
	})
	for _, test := range []struct {
		node       web.Node
		has, lacks []string
	}{
		{node, []string{"caucus_is_leader 1", "caucus_ready 1"}, []string{"caucus_lease_margin_seconds 0\n"}},
		{follower, []string{
			"caucus_is_leader 0", "caucus_lease_margin_seconds 0", "caucus_lease_length_seconds 0.5",
			`caucus_leader_info{leader="a"} 1`, "caucus_token 1.798876425757e+12",
			`caucus_leader_changes_total{cause="failover"} 2`, `caucus_leader_changes_total{cause="health"} 0`,
			`caucus_peer_round_trip_seconds{peer="a"} 0.0625`, `caucus_peer_relayed{peer="a"} 1`, `caucus_peer_reachable{peer="c"} 0`,
		}, []string{`caucus_peer_round_trip_seconds{peer="c"}`}},
	} {
		body := ask(web.Handler(test.node), "GET", "/metrics").Body.String()
		for _, line := range test.has {
			if !strings.Contains(body, "\n"+line+"\n") {
				t.Errorf("no %s in:\n%s", line, body)
			}
		}
		for _, text := range test.lacks {
			if strings.Contains(body, text) {
				t.Errorf("%s is in:\n%s", text, body)
			}
		}
	}
}

func TestEventsTellOfEachChangeUntilTheNodeCloses(t *testing.T) {
	node := solo(t)
	server := httptest.NewServer(web.Handler(node))
	defer server.Close()
	response, err := http.Get(server.URL + "/events")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	token, resign := lead(t, node)
	resign()
	node.Close()

	var events []string
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			event, _, _ := strings.Cut(data, `,"since"`)
			events = append(events, strings.TrimSuffix(event, "}")+"}")
		}
	}
	want := fmt.Sprintf(`[{"leader":null,"token":null} {"leader":"solo","token":%d,"cause":"elected"} {"leader":null,"token":null}]`, token)
	if got := fmt.Sprint(events); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// stalled is a client that reads nothing until the test ends.
type stalled struct {
	http.ResponseWriter
	writing func()
	release <-chan struct{}
}

func (s stalled) Write([]byte) (int, error) {
	s.writing()
	<-s.release
	return 0, http.ErrAbortHandler
}

func TestStalledClientsHoldUpNothingAndAreBounded(t *testing.T) {
	t.Parallel()
	node := solo(t)
	handler := web.Handler(node)
	release := make(chan struct{})
	var clients, writing sync.WaitGroup
	stall := func(path string) {
		writing.Add(1)
		client := stalled{httptest.NewRecorder(), sync.OnceFunc(writing.Done), release}
		clients.Go(func() { handler.ServeHTTP(client, httptest.NewRequest(http.MethodGet, path, nil)) })
	}
	for range 256 {
		stall("/events")
	}
	for _, path := range []string{"/leader", "/status", "/metrics"} {
		stall(path)
	}
	writing.Wait()

	expectCode(t, handler, "/events", http.StatusServiceUnavailable, "HEAD")
	for range 20 { // more changes than a watcher's backlog holds
		_, resign := lead(t, node)
		expectCode(t, handler, "/status", http.StatusOK, "GET")
		resign()
	}
	close(release)
	clients.Wait()
	expectCode(t, handler, "/events", http.StatusOK, "HEAD")
}

func BenchmarkLeader(b *testing.B) {
	node := solo(b)
	lead(b, node)
	handler := web.Handler(node)
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		request := httptest.NewRequest(http.MethodGet, "/leader", nil)
		for pb.Next() {
			handler.ServeHTTP(httptest.NewRecorder(), request)
		}
	})
}

func BenchmarkLeaderOfAShard(b *testing.B) {
	node := solo(b)
	orders := node.Shards("orders", 64)
	stand(b, orders.Lead)
	for orders.Term(7) == nil {
		time.Sleep(time.Millisecond)
	}
	handler, request := web.Handler(node), httptest.NewRequest(http.MethodGet, "/leader?election=orders&shard=7", nil)
	b.ReportAllocs()
	for b.Loop() {
		handler.ServeHTTP(httptest.NewRecorder(), request)
	}
}
