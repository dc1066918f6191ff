// Package web serves a node's HTTP endpoints and its live page, as "caucus run --http" does.
// It stands apart from package caucus so that only programs that use it link the Prometheus client.
package web

import (
	"context"
	"embed"
	"net/http"
	"path"

	"github.com/caucus/caucus"
)

// policy lets the page load its own files and nothing else, and keeps it out of other sites' frames.
// Trusted types make the browser refuse any attempt to turn a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

//go:embed page
var page embed.FS

// Node is what the endpoints report on. A [*caucus.Node] is one.
type Node interface {
	Name() string
	Leader() caucus.Leadership
	Term() *caucus.Term
	Status() caucus.Status
	Watch(context.Context) <-chan caucus.Leadership
}

// Handler returns the node's endpoints, which are read-only and have no authentication:
//
//	/         the live page
//	/leader   200 on the leader and 503 elsewhere, with {leader, token, valid_for_ms}
//	/status   the node's [caucus.Status], as JSON
//	/events   a server-sent event for each change of leader
//	/healthz  200 until the node is closed, whoever leads
//	/metrics  Prometheus metrics
//
// To mount them under a path, use [http.StripPrefix]. No client, slow or fast, holds up the lease.
func Handler(node Node) http.Handler {
	status := &sharedStatus{node: node}
	mux := http.NewServeMux()
	mux.Handle("GET /leader", leaderHandler(node))
	mux.Handle("OPTIONS /leader", leaderHandler(node)) // HAProxy's default for checks
	mux.Handle("GET /healthz", healthHandler(node))
	mux.Handle("OPTIONS /healthz", healthHandler(node))
	mux.Handle("GET /status", status)
	mux.Handle("GET /events", eventsHandler(node))
	mux.Handle("GET /metrics", metricsHandler(node, status))
	mux.HandleFunc("GET /{$}", servePage)
	mux.HandleFunc("GET /page/{file}", servePage)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, r)
	})
}

func servePage(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	http.ServeFileFS(w, r, page, path.Join("page", r.PathValue("file")))
}

func healthHandler(node Node) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		if _, running := <-node.Watch(ctx); !running {
			http.Error(w, caucus.ErrClosed.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write([]byte("ok\n")) // here and below, a client that has left needs no answer
	}
}
