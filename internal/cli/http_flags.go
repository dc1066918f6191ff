package cli

import (
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/httpd"
	"github.com/caucus/caucus/web"
)

// httpFlags are --http and the server that it asks for. Without the flag, the methods do nothing.
type httpFlags struct {
	address string
	options web.Options
	server  *httpd.Server
}

// count adds a counter to the metrics. Call it before serve.
func (f *httpFlags) count(name, help string, value *atomic.Uint64) {
	f.options.Collectors = append(f.options.Collectors,
		prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(value.Load()) }))
}

// listen binds the port. Call it before the node starts, so that a refusal has changed nothing.
func (f *httpFlags) listen() error {
	if f.address == "" {
		return nil
	}
	address, err := httpd.ParseAddress(f.address)
	if err != nil {
		return usageErrorf("--http: %w", err)
	}
	if f.server, err = httpd.Listen(address); err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	return nil
}

func (f *httpFlags) serve(node *caucus.Node, logger *slog.Logger) {
	if f.server == nil {
		return
	}
	endpoints := web.HandlerFor(node, f.options)
	if f.server.Loopback() {
		// Load balancers check under their service's name, and these answers tell little.
		mux := http.NewServeMux()
		mux.Handle("/leader", endpoints)
		mux.Handle("/healthz", endpoints)
		mux.Handle("/readyz", endpoints)
		mux.Handle("/", f.server.OwnHostOnly(endpoints))
		endpoints = mux
	}
	f.server.Serve(endpoints, logger)
	logger.Info("serving HTTP", "url", f.server.URL())
}

func (f *httpFlags) close() {
	if f.server != nil {
		f.server.Close()
	}
}
