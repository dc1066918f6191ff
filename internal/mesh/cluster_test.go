package mesh

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caucus/caucus/internal/mesh/route"
	"github.com/caucus/caucus/internal/testkit/wan"
)

const (
	ms     = time.Millisecond
	oneWay = 20 * ms
	// A member answers this message, and does not record it.
	ping = "ping"
)

var crowdSize = flag.Int("crowd", 300, "how many clients arrive at once")

// cluster starts members on an emulated network, on fake time. The bubble fails a test that
// leaves a goroutine behind.
type cluster struct {
	*testing.T
	*wan.Network
	names  []string
	secret string
}

func onFakeTime(t *testing.T, names string, test func(c *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{T: t, Network: wan.New(1), names: strings.Fields(names), secret: NewSecret()}
		c.eachLink(func(from, to string) { c.SetDelay(from, to, oneWay) })
		test(c)
	})
}

func (c *cluster) eachLink(do func(from, to string)) {
	for _, from := range c.names {
		for _, to := range c.names {
			do(from, to)
		}
	}
}

// member records what a mesh delivers and logs.
type member struct {
	*Mesh
	got, log recorder
}

type recorder struct {
	mu    sync.Mutex
	lines []string
}

func (r *recorder) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, string(line))
	return len(line), nil
}

func (r *recorder) count(part string) (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, line := range r.lines {
		n += strings.Count(line, part)
	}
	return n
}

func startMember(t testing.TB, config Config) *member {
	t.Helper()
	m := &member{}
	config.Logger = slog.New(slog.NewTextHandler(&m.log, nil))
	config.Receive = func(from string, payload []byte) {
		if string(payload) == ping {
			m.Send(from, payload, route.Shortest)
		} else {
			_, _ = m.got.Write([]byte(from + ":" + string(payload)))
		}
	}
	if config.Serve == nil {
		config.Serve = func(_ context.Context, request []byte) []byte { return append([]byte("re "), request...) }
	}
	var err error
	if m.Mesh, err = Listen(config); err != nil {
		t.Fatal(err)
	}
	m.Run()
	t.Cleanup(func() { m.stop(t) })
	return m
}

func (m *member) stop(t testing.TB) {
	if err := m.Close(); err != nil {
		t.Error(err)
	}
}

// start runs a member on a host. Unless edited, it bears the host's name.
func (c *cluster) start(host string, edits ...func(*Config)) *member {
	config := Config{Name: host, Peers: c.Peers(c.names...), Secrets: []string{c.secret}, Conn: c.Listen(host)}
	for _, edit := range edits {
		edit(&config)
	}
	return startMember(c, config)
}

func (c *cluster) startAll(edits ...func(*Config)) (members []*member) {
	for _, name := range c.names {
		members = append(members, c.start(name, edits...))
	}
	c.within(500*ms, "first contact", joined(members...))
	return members
}

func (c *cluster) within(limit time.Duration, what string, done func() bool) {
	c.Helper()
	await(c, limit, what, done)
}

func await(t testing.TB, limit time.Duration, what string, done func() bool) {
	t.Helper()
	start := time.Now()
	for !done() {
		if time.Since(start) > limit {
			t.Fatalf("not within %v: %s", limit, what)
		}
		time.Sleep(5 * ms)
	}
	t.Logf("%s: %v", what, time.Since(start))
}

// carries checks that one message, sent now, arrives in the time of the given number of links.
func (c *cluster) carries(from, to *member, links int) {
	c.Helper()
	text := from.config.Name + ":" + time.Now().String()
	from.Send(to.config.Name, []byte(time.Now().String()), route.Shortest)
	time.Sleep(time.Duration(links)*oneWay + ms)
	if n := to.got.count(text); n != 1 {
		c.Fatalf("%s got %d copies of a message from %s", to.config.Name, n, from.config.Name)
	}
}

// joined reports whether the members have measured every link among them.
func joined(members ...*member) func() bool {
	return func() bool {
		for _, m := range members {
			v := m.View()
			for _, other := range members {
				if i := slices.Index(v.Names, other.config.Name); other != m && (i < 0 || v.RTT[v.Self][i] == 0) {
					return false
				}
			}
		}
		return true
	}
}

func (m *member) blames(peer string, cause error) func() bool {
	return func() bool { return errors.Is(m.Troubles()[peer], cause) }
}

func secrets(list ...string) func(*Config) { return func(c *Config) { c.Secrets = list } }
func named(name string) func(*Config)      { return func(c *Config) { c.Name = name } }

// tap lets a test see and drop what a member sends.
func tap(pass func(packet []byte) bool) func(*Config) {
	return func(c *Config) { c.Conn = tappedConn{c.Conn, pass} }
}

type tappedConn struct {
	net.PacketConn
	pass func(packet []byte) bool
}

func (c tappedConn) WriteTo(packet []byte, to net.Addr) (int, error) {
	if !c.pass(packet) {
		return len(packet), nil
	}
	return c.PacketConn.WriteTo(packet, to)
}
