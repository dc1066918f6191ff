package mesh

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/route"
)

// introduceMembers makes a member tell its list in each handshake, as the layer above does.
func introduceMembers(config *Config) {
	var list []string
	for name, addr := range config.Peers {
		list = append(list, name+"="+addr)
	}
	config.Introduce = func() []byte { return []byte(strings.Join(list, ",")) }
}

// testClient follows the members' introductions, and sends each member a message every 100 ms.
type testClient struct {
	*Client
	got, log recorder
	members  atomic.Pointer[[]string]
	meetings atomic.Int64
	leads    atomic.Bool
}

func newClient(t testing.TB, config ClientConfig) *testClient {
	t.Helper()
	c := &testClient{}
	c.members.Store(&[]string{})
	config.Logger, config.Urgent = slog.New(slog.NewTextHandler(&c.log, nil)), c.leads.Load
	config.Receive = func(from string, payload []byte) {
		if string(payload) != ping {
			_, _ = c.got.Write([]byte(from + ":" + string(payload)))
		}
	}
	config.Meet = func(_ string, introduction []byte) {
		c.meetings.Add(1)
		if peers, err := ParsePeers(string(introduction)); err == nil {
			c.SetPeers(peers)
			c.members.Store(new(slices.Collect(maps.Keys(peers))))
		}
	}
	var err error
	if c.Client, err = Join(config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	c.workers.Go(func() {
		for clock.Sleep(c.ctx, 100*ms) {
			for _, member := range *c.members.Load() {
				c.Send(member, []byte(ping))
			}
		}
	})
	return c
}

func (c *cluster) newClient(host string, join ...string) *testClient {
	for _, name := range c.names {
		c.SetDelay(host, name, oneWay)
		c.SetDelay(name, host, oneWay)
	}
	return newClient(c, ClientConfig{Secrets: []string{c.secret}, Join: join, Conn: c.Open(host)})
}

func (c *cluster) join(host string, join ...string) *testClient {
	client := c.newClient(host, join...)
	client.Run()
	return client
}

func (c *testClient) linkedTo(members ...string) func() bool {
	return func() bool {
		return !slices.ContainsFunc(members, func(name string) bool { return c.RoundTrip(name) == 0 })
	}
}

func (m *member) serves(client *testClient) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.clients[client.ID()] != nil && m.clients[client.ID()].current != nil
}

// talks checks that one message each way, sent now, arrives in the time of one link.
func (c *cluster) talks(client *testClient, m *member) {
	c.Helper()
	text := time.Now().String()
	client.Send(m.name, []byte(text))
	m.Send(client.ID(), []byte(text), route.Flood)
	time.Sleep(oneWay + ms)
	if up, down := m.got.count(client.ID()+":"+text), client.got.count(m.name+":"+text); up != 1 || down != 1 {
		c.Fatalf("%s got %d copies, and the client %d", m.name, up, down)
	}
}

func TestOneLiveAddressLeadsAClientToEveryMember(t *testing.T) {
	onFakeTime(t, "a b c", func(c *cluster) {
		m := c.startAll(introduceMembers)
		time.Sleep(time.Second)
		view := m[0].View()
		client := c.join("x", c.Addr("nowhere"), c.Addr("b"))
		c.within(400*ms, "linked", client.linkedTo(c.names...))
		time.Sleep(2 * clientMemory)
		for _, member := range m {
			c.talks(client, member)
			if rtt := client.RoundTrip(member.name); rtt != 2*oneWay {
				c.Errorf("the round trip to %s is %v", member.name, rtt)
			}
		}
		if !IsClient(client.ID()) || m[0].View() != view || len(client.Addresses()) != 3 || len(m[0].Addresses()) != 2 {
			c.Errorf("ID %s, view %+v, addresses %v and %v", client.ID(), m[0].View(), client.Addresses(), m[0].Addresses())
		}
		if n := client.meetings.Load(); n != 3 || len(client.Troubles()) > 0 || client.log.count("\n") > 0 {
			c.Errorf("%d handshakes, troubles %v, log %q", n, client.Troubles(), client.log.lines)
		}
	})
}

func TestAClientIsBackSoonAfterAMembersRestart(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		m, client := c.startAll(introduceMembers), c.join("x", c.Addr("a"))
		for _, down := range []time.Duration{0, time.Second, 3 * time.Second, 7 * time.Second, 30 * time.Second} {
			time.Sleep(time.Second)
			m[1].stop(c)
			if time.Sleep(down); down > 5*time.Second && (client.RoundTrip("b") != 0 || !errors.Is(client.Troubles()["b"], ErrSilent)) {
				c.Errorf("round trip %v, troubles %v", client.RoundTrip("b"), client.Troubles())
			}
			m[1] = c.start("b", introduceMembers)
			c.within(400*ms, "back", func() bool { return m[1].serves(client) })
			c.talks(client, m[1])
		}
	})
}

func TestAClientFindsAClusterThatMovedThroughDNS(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		m, client := c.startAll(introduceMembers), c.newClient("x", "caucus.test:7420")
		var hosts atomic.Value
		client.socket.lookUpHost = func(context.Context, string, string) (ips []netip.Addr, _ error) {
			for _, host := range hosts.Load().([]string) {
				ips = append(ips, literal(c.Addr(host))[0].Addr())
			}
			return ips, nil
		}
		hosts.Store([]string{"nowhere", "b", "a"})
		client.Run()
		c.within(400*ms, "linked", client.linkedTo("a", "b"))
		if time.Sleep(time.Second); client.meetings.Load() != 2 {
			c.Errorf("%d handshakes", client.meetings.Load())
		}
		m[0].stop(c)
		m[1].stop(c)
		time.Sleep(10 * time.Second)
		c.names = []string{"d", "e"}
		c.startAll(introduceMembers)
		hosts.Store([]string{"e"})
		c.within(10*time.Second, "linked again", client.linkedTo("d", "e"))
		c.within(time.Second, "no trouble", func() bool { return len(client.Troubles()) == 0 })
	})
}

func TestAClientPrefersTheJoinAddressesThatWork(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		private := func(config *Config) {
			config.Introduce = func() []byte { return fmt.Appendf(nil, "a=%s,b=%s", c.Addr("private-a"), c.Addr("private-b")) }
		}
		a, client := c.start("a", private), c.join("x", c.Addr("a"), c.Addr("b"))
		time.Sleep(20 * time.Second)
		c.start("b", private)
		c.within(2*rejoinPause, "the late member", client.linkedTo("a", "b"))
		a.stop(c)
		a = c.start("a", private)
		time.Sleep(400 * ms)
		c.talks(client, a)
	})
}

func TestAClientSaysWhyItCannotJoin(t *testing.T) {
	for cause, edit := range map[error]func(*Config){
		ErrSecret:  secrets(NewSecret()),
		ErrCluster: func(config *Config) { config.Cluster = "other" },
		ErrSilent:  tap(func([]byte) bool { return false }),
	} {
		onFakeTime(t, "a", func(c *cluster) {
			c.start("a", edit)
			client := c.join("x", c.Addr("a"))
			time.Sleep(10 * time.Second)
			if err := client.Troubles()[c.Addr("a")]; !errors.Is(err, cause) || client.log.count("\n") != 1 || client.meetings.Load() > 0 {
				c.Errorf("%v, want %v; log %q", err, cause, client.log.lines)
			}
		})
	}
	for want, join := range map[string][]string{"no address": nil, `"host", is not HOST:PORT`: {"host"}, "the limit is 64": make([]string, 65)} {
		if _, err := Join(ClientConfig{Secrets: []string{NewSecret()}, Join: join}); !errors.Is(err, ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
}

func TestASilentClientIsForgottenAndMayReturn(t *testing.T) {
	onFakeTime(t, "a", func(c *cluster) {
		a, client := c.start("a", introduceMembers), c.join("x", c.Addr("a"))
		c.within(time.Second, "linked", client.linkedTo("a"))
		c.Isolate("x")
		time.Sleep(clientMemory / 2)
		c.Reconnect("x")
		c.talks(client, a)
		c.Isolate("x")
		if time.Sleep(clientMemory + 2*sweepInterval); len(a.sessionIDs()) > 0 {
			c.Fatal("its keys are kept")
		}
		c.Reconnect("x")
		time.Sleep(400 * ms)
		c.talks(client, a)
	})
}

func TestTheClientBeyondTheLimitIsRefusedByName(t *testing.T) {
	onFakeTime(t, "a", func(c *cluster) {
		a := c.start("a", introduceMembers)
		time.Sleep(time.Second)
		a.mu.Lock()
		for i := range MaxClients - 1 {
			id := fmt.Sprint(clientPrefix, i)
			a.clients[id] = &peer{name: id, heardAt: a.now}
		}
		a.mu.Unlock()
		c.within(time.Second, "the last gets in", c.join("x", c.Addr("a")).linkedTo("a"))
		extra := c.join("y", c.Addr("a"))
		c.within(time.Second, "refused", func() bool { return errors.Is(extra.Troubles()[c.Addr("a")], ErrFull) })
		if err := extra.Troubles()[c.Addr("a")]; !strings.Contains(err.Error(), "2000") {
			c.Error(err)
		}
		c.within(2*clientMemoryWhenFull, "silent ones make room", extra.linkedTo("a"))
	})
}

func TestBurstsOfLongMessagesArriveWhole(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		m, client := c.startAll(introduceMembers), c.join("x", c.Addr("a"))
		c.within(time.Second, "linked", client.linkedTo("a"))
		message := func(i int) string { return strings.Repeat(fmt.Sprintf("%04d", i), route.MaxPayload/4) }
		for i := range 32 {
			m[0].Send("b", []byte(message(i)), route.Shortest)
			m[0].Send(client.ID(), []byte(message(i)), route.Shortest)
			client.Send("a", []byte(message(i)))
		}
		time.Sleep(oneWay + ms)
		for i := range 32 {
			if m[1].got.count(message(i)) != 1 || client.got.count(message(i)) != 1 || m[0].got.count(message(i)) != 1 {
				c.Fatalf("message %d is missing", i)
			}
		}
	})
}

func allLinked(crowd []*testClient, member string) func() bool {
	return func() bool {
		return !slices.ContainsFunc(crowd, func(client *testClient) bool { return client.RoundTrip(member) == 0 })
	}
}
