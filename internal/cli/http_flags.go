package cli

import (
	"fmt"
	"log/slog"
	"net/http"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/httpd"
	"github.com/caucus/caucus/web"
)

// httpFlags are --http and the server that it asks for. Without the flag, the methods do nothing.
type httpFlags struct {
	address string
	server  *httpd.Server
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
	endpoints := web.Handler(node)
	if f.server.Loopback() {
		// Load balancers check under their service's name, and these two answers tell little.
		mux := http.NewServeMux()
		mux.Handle("/leader", endpoints)
		mux.Handle("/healthz", endpoints)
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
