package testserver

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"testing"
	"time"
)

// Apart returns the options with the members spread over sites, one letter each as in "AAB". Traffic
// between two sites takes the round trip.
//
// A proxy in front of a member could not tell who calls, so each member gets its site's HTTP proxy
// instead. Go skips proxies for loopback addresses, so members advertise the unspecified address.
func Apart(t testing.TB, options EtcdOptions, sites string, roundTrip time.Duration) EtcdOptions {
	t.Helper()
	proxies := map[byte]*httptest.Server{}
	siteAt := map[string]byte{} // by port; complete before any member starts
	options.Members = len(sites)
	options.Advertise = func(member int, address string) string {
		_, port, err := net.SplitHostPort(address)
		must(t, err)
		siteAt[port] = sites[member]
		return net.JoinHostPort("0.0.0.0", port)
	}
	extra := options.Extra
	options.Extra = func(member int) (args, env []string) {
		site := sites[member]
		if proxies[site] == nil {
			proxies[site] = startSiteProxy(t, func(port string) time.Duration {
				if siteAt[port] == site {
					return 0
				}
				return roundTrip / 2
			})
		}
		if extra != nil {
			args, env = extra(member)
		}
		return args, append(env, "HTTP_PROXY="+proxies[site].URL)
	}
	return options
}

// startSiteProxy forwards each request to its port on loopback, whatever host it names.
func startSiteProxy(t testing.TB, oneWay func(port string) time.Duration) *httptest.Server {
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		_, port, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		server, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort("127.0.0.1", port))
		if err != nil || oneWay(port) == 0 {
			return server, err
		}
		near, far := net.Pipe()
		go carry(server, far, oneWay(port))
		go carry(far, server, oneWay(port))
		return near, nil
	}
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {}, FlushInterval: -1,
		Transport: &http.Transport{DialContext: dial}, ErrorLog: log.New(io.Discard, "", 0),
	})
	t.Cleanup(proxy.Close)
	return proxy
}

// carry copies bytes, each after the delay, and closes both ends once either fails.
func carry(to, from net.Conn, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan chunk, 1024)
	go func() {
		defer close(inFlight)
		for buf := make([]byte, 32<<10); ; {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			inFlight <- chunk{append([]byte(nil), buf[:n]...), time.Now().Add(delay)}
		}
	}()
	for c := range inFlight {
		time.Sleep(time.Until(c.due))
		if _, err := to.Write(c.data); err != nil {
			_ = from.Close()
		}
	}
	_ = to.Close()
}
