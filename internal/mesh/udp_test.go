package mesh

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/mesh/route"
)

func loopback(t testing.TB) net.PacketConn {
	conn, err := bind(t.Context(), "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestRealSocketsByHostName(t *testing.T) {
	secret, conns, peers := []string{NewSecret()}, map[string]net.PacketConn{}, map[string]string{}
	for _, name := range []string{"a", "b"} {
		conns[name] = loopback(t)
		peers[name] = strings.Replace(conns[name].LocalAddr().String(), "127.0.0.1", "localhost", 1)
	}
	a := startMember(t, Config{Name: "a", Peers: peers, Secrets: secret, Conn: conns["a"]})
	b := startMember(t, Config{Name: "b", Peers: peers, Secrets: secret, Conn: conns["b"]})
	await(t, time.Minute, "joined", joined(a, b))
	await(t, time.Minute, "delivered", func() bool {
		a.Send("b", []byte("hello"), route.Shortest)
		return b.got.count("a:hello") > 0
	})
	await(t, time.Minute, "called", func() bool {
		answer, _ := Call(t.Context(), "", secret, conns["a"].LocalAddr().String(), []byte("status"))
		return string(answer) == "re status"
	})
	// An empty label fails in the resolver itself, with no query sent.
	a.SetPeers(map[string]string{"c": "no..such.invalid:7420"})
	await(t, time.Minute, "a failed look-up", a.blames("c", ErrLookup))
}

func TestAnOwnNameThatDoesNotResolveIsNoFailure(t *testing.T) {
	// An empty label fails in the resolver itself, with no query sent.
	a := startMember(t, Config{Name: "a", Peers: map[string]string{"a": "no..such.invalid:7420"}, Secrets: []string{NewSecret()}})
	if err := a.Troubles()["a"]; !errors.Is(err, ErrOwnAddress) || !strings.Contains(err.Error(), "no..such.invalid") {
		t.Error(err)
	}
}

func TestListenRefusesInOneLine(t *testing.T) {
	taken := loopback(t).LocalAddr().String()
	for want, edit := range map[string]func(*Config){
		"cannot listen on UDP " + taken:     func(*Config) {},
		`"z" is not among the peers (a)`:    named("z"),
		"no secret":                         secrets(),
		"not a Caucus secret":               secrets("password"),
		`cluster name "x y" is not allowed`: func(c *Config) { c.Cluster = "x y" },
		"no peers":                          func(c *Config) { c.Peers = nil },
	} {
		config := Config{Name: "a", Peers: map[string]string{"a": taken}, Secrets: []string{NewSecret()}}
		edit(&config)
		if _, err := Listen(config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%v, want %q", err, want)
		}
	}
}
