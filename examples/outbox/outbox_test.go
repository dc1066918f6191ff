package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/caucustest"
	"github.com/caucus/caucus/internal/testkit/testserver"
)

// webhook records every delivery, with its repeats.
type webhook struct {
	mu       sync.Mutex
	down     bool
	refused  int
	payloads []string
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var batch []event
	if h.down || json.NewDecoder(request.Body).Decode(&batch) != nil {
		h.refused++
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	for _, e := range batch {
		h.payloads = append(h.payloads, fmt.Sprintf("%d:%s", e.Number, e.Payload))
	}
}

func (h *webhook) with(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func startDatabase(t *testing.T) *testserver.Postgres {
	server := testserver.StartPostgres(t)
	for _, file := range []string{"../../deploy/postgres/fence.sql", "schema.sql"} {
		sql, err := os.ReadFile(file)
		must(t, err)
		server.Query(t, string(sql))
	}
	return server
}

// startReplica returns a running replica, and a function that posts to it and gives the status.
func startReplica(t *testing.T, cluster *caucustest.Cluster, name, dsn, webhook string) (*replica, func(key, body string) int) {
	db, err := pgxpool.New(t.Context(), dsn)
	must(t, err)
	t.Cleanup(db.Close)
	server := httptest.NewUnstartedServer(nil)
	t.Cleanup(server.Close)
	// The ride-out leaves room for a busy machine.
	r := newReplica(cluster.Start(caucus.Config{Name: name, Advertise: server.Listener.Addr().String(), RideOut: 3 * time.Second}), db, webhook)
	server.Config.Handler = r.handler()
	server.Start()
	go func() { _ = r.shards.Lead(t.Context(), r.own) }() // until the test ends
	return r, func(key, body string) int {
		response, err := server.Client().Post(server.URL+"/events/"+key, "application/json", strings.NewReader(body))
		must(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
}

func TestEventsArriveInOrderThroughMovesAndFailures(t *testing.T) {
	const key = "order-17"
	index, database, cluster, hook := shardOf(key), startDatabase(t), caucustest.New(t), new(webhook)
	receiver := httptest.NewServer(hook)
	t.Cleanup(receiver.Close)
	a, postToA := startReplica(t, cluster, "a", database.DSN(), receiver.URL)
	b, postToB := startReplica(t, cluster, "b", database.DSN(), receiver.URL)

	var want []string
	send := func(post func(key, body string) int) {
		t.Helper()
		body := strconv.Itoa(100 + len(want))
		eventually(t, "an event to be accepted", func() bool { return post(key, body) == http.StatusAccepted })
		want = append(want, fmt.Sprintf("%d:%s", len(want)+1, body))
	}
	// Each step waits for the checkpoint, so nothing may be delivered twice.
	expectDelivered := func() {
		t.Helper()
		eventually(t, "the checkpoint", func() bool {
			_, term := cluster.Owner("outbox", index)
			saved, _ := term.LastCheckpoint(t.Context())
			return string(saved) == strconv.Itoa(len(want))
		})
		hook.with(func() {
			if !slices.Equal(hook.payloads, want) {
				t.Fatalf("the webhook got %v, want %v", hook.payloads, want)
			}
		})
	}

	t.Log("a owns the key, and b forwards")
	cluster.Move("outbox", index, "a")
	send(postToA)
	send(postToB)
	expectDelivered()
	for _, body := range []string{"not JSON", `"\u0000"`, strings.Repeat("1", maxPayload+1)} {
		if status := postToA(key, body); status != http.StatusBadRequest {
			t.Errorf("a bad body of %d bytes got status %d", len(body), status)
		}
	}

	t.Log("the shard moves while the webhook is down, and b delivers what a could not")
	hook.with(func() { hook.down = true })
	send(postToA)
	eventually(t, "a refused delivery", func() (tried bool) {
		hook.with(func() { tried = hook.refused > 0 })
		return tried
	})
	cluster.Move("outbox", index, "b")
	send(postToA)
	hook.with(func() { hook.down = false })
	expectDelivered()

	t.Log("b is cut off, and its late write is refused")
	late := b.owned[index].Load()
	cluster.Cut("b")
	eventually(t, "a to take over", func() bool { return a.owned[index].Load() != nil })
	err := late.append(t.Context(), key, []byte("0"))
	if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != "CF001" {
		t.Errorf("the earlier term's write gave %v", err)
	}
	cluster.Heal("b")
	send(postToB)
	expectDelivered()
}
