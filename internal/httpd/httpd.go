// Package httpd is the command line's HTTP server: on loopback by default, and bounded in what a
// client can make it hold.
package httpd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"
)

const (
	// maxConnections leaves the process the memory and file descriptors that its lease needs.
	maxConnections = 1024
	// Past maxKeptAlive each answer ends its connection, so that idle clients never lock others out.
	maxKeptAlive   = maxConnections / 2
	maxHeaderBytes = 32 << 10
	patience       = 10 * time.Second
	// idlePatience outlasts the intervals of usual health checks.
	idlePatience = 40 * time.Second
	// farewell lets answers that are under way, such as a stream's last event, get out.
	farewell = 200 * time.Millisecond
)

// Address is where to listen.
type Address struct{ host, port string }

// ParseAddress reads PORT, :PORT or HOST:PORT. With no host it means loopback.
func ParseAddress(text string) (Address, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = "", text
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return Address{}, fmt.Errorf("%.80q is not an address; give :8080 for this host alone, or 0.0.0.0:8080 for all", text)
	}
	return Address{cmp.Or(host, "127.0.0.1"), port}, nil
}

// Server is a bound port. Clients wait until Serve is called.
type Server struct {
	host     string
	listener net.Listener
	server   http.Server
	serving  sync.WaitGroup
	open     atomic.Int64
}

// Listen binds the address.
func Listen(address Address) (*Server, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(address.host, address.port))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address", err)
	}
	return &Server{host: address.host, listener: netutil.LimitListener(listener, maxConnections), server: http.Server{
		ReadTimeout: patience, WriteTimeout: patience, IdleTimeout: idlePatience, MaxHeaderBytes: maxHeaderBytes,
	}}, nil
}

func (s *Server) bound() netip.AddrPort { return s.listener.Addr().(*net.TCPAddr).AddrPort() }

// Loopback reports whether only this host can connect.
func (s *Server) Loopback() bool { return s.bound().Addr().IsLoopback() }

// URL is where a browser on this host finds the server.
func (s *Server) URL() string {
	host := s.host
	if s.bound().Addr().IsUnspecified() {
		host = "localhost"
	}
	return "http://" + net.JoinHostPort(host, strconv.Itoa(int(s.bound().Port()))) + "/"
}

// Serve answers in the background, until Close.
func (s *Server) Serve(handler http.Handler, logger *slog.Logger) {
	s.server.ConnState, s.server.ErrorLog = s.count, slog.NewLogLogger(logger.Handler(), slog.LevelWarn)
	s.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.open.Load() > maxKeptAlive {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
	s.serving.Go(func() {
		if err := s.server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("stopped serving HTTP", "cause", err)
		}
	})
}

func (s *Server) count(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.open.Add(1)
	case http.StateClosed, http.StateHijacked:
		s.open.Add(-1)
	case http.StateActive, http.StateIdle:
	}
}

// Close frees the port and drops the clients.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	_ = s.server.Shutdown(ctx) // whatever it leaves is closed next
	_ = s.server.Close()
	s.serving.Wait()
	_ = s.listener.Close() // in case Serve was never called
}

// OwnHostOnly refuses requests for host names that the operator did not give. A web page can point
// its own name at this server (DNS rebinding), and a browser then takes the two for one site.
func (s *Server) OwnHostOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := r.Host
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
		_, notIP := netip.ParseAddr(strings.Trim(host, "[]"))
		if notIP == nil || host == "" || strings.EqualFold(host, "localhost") || strings.EqualFold(host, s.host) {
			next.ServeHTTP(w, r)
			return
		}
		http.Error(w, "this server does not go by that host name; use "+s.URL(), http.StatusForbidden)
	})
}
