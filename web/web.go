// Package web serves a node's HTTP endpoints and its live page, as "caucus run --http" does.
// It stands apart from package caucus so that only programs that use it link the Prometheus client.
package web

import (
	"context"
	"embed"
	"errors"
	"net/http"
	"path"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/caucus/caucus"
)

// policy lets the page load its own files and nothing else, and keeps it out of other sites' frames.
// Trusted types make the browser refuse any attempt to turn a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

//go:embed page
var page embed.FS

// Node is what the endpoints report on. A [*caucus.Node] is one. Any other type has only the default
// election, unless it embeds one.
type Node interface {
	Name() string
	Leader() caucus.Leadership
	Term() *caucus.Term
	Status() caucus.Status
	Watch(context.Context) <-chan caucus.Leadership
}

// Options adapt the endpoints to what a node is for.
type Options struct {
	// Election is the node's own: the one that a request means when it names none, and that the metrics
	// about a leader describe. Leave it empty on a node that has none, such as a member that only serves
	// clients. Requests then mean the default election, and its metrics are absent unless it exists.
	Election string
	// Shards is how many that election has. Zero means one.
	Shards int
	// Collectors add metrics of the program's own.
	Collectors []prometheus.Collector
}

// Handler is [HandlerFor] a node that takes part in the default election.
func Handler(node Node) http.Handler {
	return HandlerFor(node, Options{Election: caucus.DefaultElection})
}

// HandlerFor returns the node's endpoints, which are read-only and have no authentication:
//
//	/         the live page
//	/leader   200 on the leader and 503 elsewhere, with {leader, token, advertise, valid_for_ms}
//	/status   the node's [caucus.Status], as JSON
//	/history  the cluster's [caucus.History], as JSON
//	/events   a server-sent event for each change of leader
//	/healthz  200 until the node is closed, whoever leads
//	/readyz   200 while the node is a voter that has caught up, or else is connected
//	/metrics  Prometheus metrics
//
// The first five take ?election=NAME&shard=N. To mount them under a path, use [http.StripPrefix].
// No client, slow or fast, holds up the lease.
func HandlerFor(node Node, options Options) http.Handler {
	s := newServer(node, options)
	mux := http.NewServeMux()
	for _, method := range []string{http.MethodGet, http.MethodOptions} { // HAProxy checks with OPTIONS
		mux.Handle(method+" /leader", endpoint(s.serveLeader))
		mux.Handle(method+" /healthz", endpoint(s.serveHealth))
		mux.Handle(method+" /readyz", endpoint(s.serveReadiness))
	}
	mux.Handle("GET /status", endpoint(s.serveStatus))
	mux.Handle("GET /history", endpoint(s.serveHistory))
	mux.Handle("GET /events", endpoint(s.serveEvents))
	mux.Handle("GET /metrics", s.metricsHandler(options.Collectors))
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

func (s *server) serveHealth(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if _, running := <-s.node.Watch(ctx); !running {
		return caucus.ErrClosed
	}
	_, _ = w.Write([]byte("ok\n")) // here and elsewhere, a client that has left needs no answer
	return nil
}

func (s *server) serveReadiness(w http.ResponseWriter, _ *http.Request) error {
	if status := s.localStatus(); !status.Connected {
		return errors.New("not ready: " + status.Missing)
	}
	_, _ = w.Write([]byte("ok\n"))
	return nil
}
