package e2e

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/testkit/testserver"
)

func (c *cluster) serveHTTP(address string, handler http.HandlerFunc) *http.Server {
	listener, err := net.Listen("tcp", address)
	c.must(err)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }() // until it is closed
	c.Cleanup(func() { _ = server.Close() })
	return server
}

// fetch returns the body of a 200 answer, or else nothing.
func fetch(address string) string {
	response, err := (&http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}).Get(address)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return ""
	}
	return string(body)
}

// daemon starts a program other than caucus, with its output in NAME.log.
func (c *cluster) daemon(name string, args ...string) {
	cmd := exec.CommandContext(context.Background(), args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = c.dir, c.env, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	c.launch(name, cmd)
}

func TestRecipeHAProxy(t *testing.T) {
	const (
		heading = "HAProxy, routing to the leader"
		delay   = 700 * time.Millisecond // of each check, and longer than the recipe's interval
	)
	haproxy := testserver.Program(t, "CAUCUS_TEST_HAPROXY", "haproxy")
	r := newRecipes(t)
	applications, checks := map[string]*http.Server{}, new(atomic.Int64)
	for _, name := range r.names() {
		ip, _, _ := strings.Cut(r.peers[name], ":")
		applications[name] = r.serveHTTP(ip+":8080", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) })
		r.host(name, strings.NewReplacer(r.subnet+"1:7421", ip+":7422", r.subnet+"1:", ip+":").Replace(r.block(heading, 0)))
		sidecar := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: ip + ":7422"})
		sidecar.Transport = &http.Transport{DisableKeepAlives: true}
		sidecar.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
		r.serveHTTP(ip+":7421", func(w http.ResponseWriter, request *http.Request) {
			time.Sleep(delay)
			sidecar.ServeHTTP(w, request)
			checks.Add(1)
		})
	}
	r.do("caucus status --wait --timeout 1m")
	start := func(name, address, config string) {
		r.write(name+".cfg", strings.Replace(config, "bind :80", "bind "+address, 1))
		r.daemon(name, haproxy, "-db", "-f", name+".cfg")
	}
	front := r.subnet + "100:8080"
	start("haproxy", front, r.block(heading, 1))
	routesTo := func(leader string) {
		r.eventually("every request to reach "+leader, func() bool {
			return fetch("http://"+front)+fetch("http://"+front)+fetch("http://"+front) == strings.Repeat(leader, 3)
		})
	}
	r.eventually("three rounds of checks", func() bool { return checks.Load() >= 9 })
	first := r.status().Leader
	routesTo(first)

	r.must(applications[first].Close())
	var next string
	r.eventually("the lead to leave the broken application", func() bool {
		next = r.tryStatus().Leader
		return next != "" && next != first
	})
	routesTo(next)

	// The delay is a fair trial only if it defeats the same recipe without its time-out.
	start("impatient", r.subnet+"101:8080", strings.Replace(r.block(heading, 1), "timeout check", "#", 1))
	r.awaitText("impatient.log", "leader/"+next+" is DOWN, reason: Layer7 timeout")
}
