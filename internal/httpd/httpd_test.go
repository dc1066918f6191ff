package httpd

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestAnAddressIsLoopbackUnlessAHostIsNamed(t *testing.T) {
	for text, want := range map[string]Address{
		"8080": {"127.0.0.1", "8080"}, ":8080": {"127.0.0.1", "8080"},
		"0.0.0.0:80": {"0.0.0.0", "80"}, "[::1]:80": {"::1", "80"}, "db1:0": {"db1", "0"},
	} {
		if got, err := ParseAddress(text); got != want || err != nil {
			t.Errorf("%q gave %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "localhost", "localhost:", ":http", ":65536", "::1", "http://localhost:80"} {
		if got, err := ParseAddress(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func listen(t *testing.T) *Server {
	t.Helper()
	server, err := Listen(Address{"127.0.0.1", "0"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

func TestOnlyTheServersOwnHostNamesAreAnswered(t *testing.T) {
	server := listen(t)
	server.host = "db1"
	handler := server.OwnHostOnly(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for host, allowed := range map[string]bool{
		"": true, "localhost": true, "LocalHost:80": true, "127.0.0.1:80": true, "[::1]": true, "[::1]:80": true, "db1:80": true,
		"other.example": false, "localhost.other.example:80": false, "127.0.0.1.other.example": false,
	} {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, &http.Request{Host: host})
		if (answer.Code == http.StatusOK) != allowed {
			t.Errorf("host %q got %d", host, answer.Code)
		}
	}
}

func TestAPortInUseIsRefused(t *testing.T) {
	taken := listen(t).bound().String()
	address, err := ParseAddress(taken)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Listen(address); err == nil || !strings.Contains(err.Error(), taken) {
		t.Errorf("got %v, want an error that names %s", err, taken)
	}
}

func TestIdleClientsDoNotLockOthersOut(t *testing.T) {
	server := listen(t)
	server.server.IdleTimeout = time.Hour
	server.Serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), slog.New(slog.DiscardHandler))
	for i := range maxConnections + 1 {
		client := http.Client{Transport: &http.Transport{}, Timeout: time.Minute} // keeps its own connection
		response, err := client.Get(server.URL())
		if err != nil {
			t.Fatalf("client %d: %v", i+1, err)
		}
		response.Body.Close()
	}
}

func TestCloseDropsAStreamThatNeverEnds(t *testing.T) {
	server, ended := listen(t), make(chan struct{})
	server.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer close(ended)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}), slog.New(slog.DiscardHandler))
	response, err := http.Get(server.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	server.Close()
	<-ended
	if _, err := response.Body.Read(make([]byte, 1)); err == nil {
		t.Error("the stream is still open")
	}
}
