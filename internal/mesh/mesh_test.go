package mesh

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/route"
)

// firstContact bounds the wait on a healed link that has no keys yet: the rest of a dial, the longest
// pause before the next, and a handshake with the first probes.
const firstContact = dialSilence + dialPause<<dialPauseDoublings + 500*ms

func TestMembersMeasureAndTalk(t *testing.T) {
	onFakeTime(t, "a b c", func(c *cluster) {
		m := c.startAll()
		large := strings.Repeat("0123456789abcdef", route.MaxPayload/16)
		m[0].Broadcast([]byte(large), route.Flood)
		m[0].SetNote([]byte("note"))
		time.Sleep(time.Second)
		for _, other := range m[1:] {
			if v := other.View(); other.got.count("a:"+large) != 1 || string(v.Notes[0]) != "note" || v.RTT[0][1] != 2*oneWay {
				c.Errorf("%d copies, view %+v", other.got.count("a:"), v)
			}
		}
	})
}

func TestCallbacksWaitForRunAndMayCallBack(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		a := c.start("a")
		var b *Mesh
		var seen atomic.Pointer[route.View]
		b, err := Listen(Config{
			Name: "b", Peers: c.Peers("a", "b"), Secrets: []string{c.secret}, Conn: c.Listen("b"),
			Receive: func(from string, payload []byte) { b.Send(from, payload, route.Shortest) },
			Changed: func() { seen.Store(b.View()) },
		})
		if err != nil {
			c.Fatal(err)
		}
		defer b.Close()
		b.SetNote([]byte("early"))
		if time.Sleep(5 * time.Second); seen.Load() != nil || a.View().Reachable[1] {
			c.Fatal("active before Run")
		}
		b.Run()
		time.Sleep(time.Second)
		a.Send("b", []byte("echo"), route.Shortest)
		if time.Sleep(time.Second); a.got.count("b:echo") != 1 || seen.Load() != b.View() || string(a.View().Notes[1]) != "early" {
			c.Fatalf("%d echoes, last view %+v", a.got.count("b:echo"), seen.Load())
		}
	})
}

func TestCloseNeedsNoRun(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		m, err := Listen(Config{Name: "a", Peers: c.Peers("a", "b"), Secrets: []string{c.secret}, Conn: c.Listen("a")})
		if err != nil {
			c.Fatal(err)
		}
		if err := m.Close(); err != nil {
			c.Fatal(err)
		}
		m.Run()
		m.Broadcast(nil, route.Flood)
	})
}

func TestAHealedLinkCarriesAtOnce(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		m := c.startAll()
		for _, length := range []time.Duration{250 * ms, 2 * time.Second, 6 * time.Second, 2 * spareLife} {
			c.eachLink(c.Cut)
			time.Sleep(length)
			c.eachLink(c.Heal)
			c.carries(m[0], m[1], 1)
			c.carries(m[1], m[0], 1)
			c.within(250*ms, "measured again", joined(m...))
			time.Sleep(5 * time.Second)
		}
		if troubles := m[0].Troubles(); len(troubles) > 0 {
			c.Fatal(troubles)
		}
	})
}

func TestALinkThatNeverWorkedBothWaysIsRelayed(t *testing.T) {
	onFakeTime(t, "a b c", func(c *cluster) {
		c.Cut("a", "c")
		first, _, last := c.start("a"), c.start("b"), c.start("c")
		c.within(3*time.Second, "silence", last.blames("a", ErrSilent))
		c.carries(first, last, 2)
		c.carries(last, first, 2)
		time.Sleep(20 * time.Second)
		c.Heal("a", "c")
		c.within(firstContact, "direct link", joined(first, last))
		c.carries(first, last, 1)
	})
}

func TestARestartedPeerIsBackInAFewRoundTrips(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		m := c.startAll()
		for _, down := range []time.Duration{0, 100 * ms, time.Second, 30 * time.Second} {
			m[1].stop(c)
			time.Sleep(down)
			m[1] = c.start("b")
			c.within(250*ms, "rejoined", joined(m...))
			c.carries(m[0], m[1], 1)
			c.carries(m[1], m[0], 1)
		}
		if m[0].log.count(ErrDuplicate.Error()) > 0 {
			c.Fatal("a restart was taken for a duplicate")
		}
	})
}

func TestAPeerMayComeBackAtANewAddress(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		m := c.startAll()
		m[1].stop(c)
		moved := c.start("elsewhere", named("b"))
		c.within(2*time.Second, "found", joined(m[0], moved))
		c.carries(m[0], moved, 1)
		if m[0].log.count(ErrDuplicate.Error())+moved.log.count(ErrDuplicate.Error()) > 0 {
			c.Fatal("a move was taken for a duplicate")
		}
	})
}

func TestSetPeersRedialsANewAddress(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		a := c.start("a2", named("a"))
		b := c.start("b2", named("b"))
		time.Sleep(10 * time.Second)
		a.SetPeers(map[string]string{"b": c.Addr("b2")})
		c.within(400*ms, "found", joined(a, b))
	})
}

// Cutting the link at every moment of two crossing handshakes leaves each kind of half-made session.
func TestBrokenHandshakesConverge(t *testing.T) {
	for at := 10 * ms; at < 140*ms; at += oneWay {
		for _, cut := range [][]string{{"a", "b"}, {"a", "b", "a"}} {
			onFakeTime(t, "a b", func(c *cluster) {
				a, b := c.start("a"), c.start("b")
				time.Sleep(at)
				for i := range cut[1:] {
					c.Cut(cut[i], cut[i+1])
				}
				time.Sleep(8 * time.Second)
				c.eachLink(c.Heal)
				c.within(firstContact, fmt.Sprint("joined after a cut at ", at), joined(a, b))
				c.carries(a, b, 1)
				c.carries(b, a, 1)
			})
		}
	}
}

func TestUnconfirmedSessionsNeitherPileUpNorDisplaceTheWorkingOne(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		a, b := c.start("a"), c.start("b")
		c.within(time.Second, "joined", joined(a, b))
		for range 3 * maxSessions {
			conn, err := b.socket.dial(c.Context(), "a", literal(c.Addr("a")), dialSilence)
			if err != nil {
				c.Fatal(err)
			}
			ours := b.hello()
			ours.Wants = "a"
			if _, err := exchange(c.Context(), conn, "a", ours); err != nil {
				c.Fatal(err)
			}
			hangUp(conn)
			c.carries(a, b, 1)
			c.carries(b, a, 1)
		}
		if n := len(a.sessionIDs()); n > maxSessions {
			c.Fatalf("%d sessions", n)
		}
	})
}

func TestKeysAreReplacedWithoutLosingAPacket(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		m := c.startAll()
		time.Sleep(keyLife - time.Second)
		old := m[0].sessionIDs()
		for range 100 {
			c.carries(m[0], m[1], 1)
			c.carries(m[1], m[0], 1)
		}
		time.Sleep(2 * spareLife)
		for id := range m[0].sessionIDs() {
			if old[id] {
				c.Fatal("old keys are still accepted")
			}
		}
		c.carries(m[1], m[0], 1)
	})
}

func (m *member) sessionIDs() map[sessionID]bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	ids := map[sessionID]bool{}
	for id := range m.sessions {
		ids[id] = true
	}
	return ids
}

func TestMembersJoinThroughHeavyLoss(t *testing.T) {
	onFakeTime(t, "a b c d e", func(c *cluster) {
		c.eachLink(func(from, to string) { c.SetLoss(from, to, 0.2) })
		var members []*member
		for _, name := range c.names {
			members = append(members, c.start(name))
		}
		c.within(time.Minute, "joined", joined(members...))
	})
}

func TestPeersTooSlowForAShortDialStillJoin(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		c.eachLink(func(from, to string) { c.SetDelay(from, to, 1200*ms) })
		a := c.start("a")
		b := c.start("b", func(config *Config) { config.Peers["a"] = c.Addr("nowhere") })
		c.within(20*time.Second, "keys made", func() bool { return len(a.sessionIDs()) > 0 && len(b.sessionIDs()) > 0 })
	})
}

func TestDeadPeersHoldUpNobody(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		b := c.start("b", func(config *Config) { config.Peers["a"] = c.Addr("nowhere") })
		a := c.start("a", func(config *Config) {
			for i := range route.MaxNodes - 2 {
				name := fmt.Sprint("dead", i)
				config.Peers[name] = c.Addr(name)
			}
		})
		c.within(500*ms, "joined", joined(a, b))
		b.stop(c)
		c.within(10*time.Second, "all are named", func() bool { return len(a.Troubles()) == route.MaxNodes-1 })
		b = c.start("b", func(config *Config) { config.Peers["a"] = c.Addr("nowhere") })
		c.within(firstContact, "joined again", joined(a, b))
	})
}

// A member that comes back with an empty disk listens for a while before it founds a cluster, and
// may list nobody. So those who list it must keep knocking.
func TestASilentPeerIsDialledAtLeastEveryTwoSeconds(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		var mu sync.Mutex
		last := time.Now()
		c.start("a", tap(func(packet []byte) bool {
			mu.Lock()
			defer mu.Unlock()
			if packet[0]&quicBit != 0 {
				if gap := time.Since(last); gap > 1000*ms {
					c.Errorf("a gap of %v", gap)
				}
				last = time.Now()
			}
			return true
		}))
		time.Sleep(time.Minute)
	})
}

func TestALinkFollowsANATsNewPort(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		m, client := c.startAll(introduceMembers), c.join("x", c.Addr("b"))
		time.Sleep(time.Second)
		for range 3 {
			c.Remap("a")
			c.Remap("x")
			client.Send("b", []byte(ping))
			c.carries(m[0], m[1], 1)
			c.carries(m[1], m[0], 1)
			c.talks(client, m[1])
		}
	})
}

func TestKeysHaveHardLimitsEvenIfNoHandshakeSucceeds(t *testing.T) {
	for name, age := range map[string]func(s *session){
		"packets sealed": func(s *session) { s.sent.Store(maxSealed - 20) },
		"forgeries":      func(s *session) { s.forgeries.Store(maxForgeries) },
		"time":           func(s *session) { s.madeAt -= clock.Time(maxKeyLife - time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			onFakeTime(t, "a b", func(c *cluster) {
				var noHandshakes atomic.Bool
				m := c.startAll(tap(func(packet []byte) bool {
					if packet[0] == packetSealed && binary.BigEndian.Uint64(packet[5:]) > maxSealed {
						c.Error("a packet beyond the limit was sealed")
					}
					return packet[0]&quicBit == 0 || !noHandshakes.Load()
				}))
				time.Sleep(time.Second)
				noHandshakes.Store(true)
				m[0].update(func(clock.Time) {
					for _, s := range m[0].sessions {
						age(s)
					}
				})
				time.Sleep(10 * time.Second)
				m[0].Send("b", []byte("late"), route.Flood)
				if time.Sleep(time.Second); m[1].got.count("late") > 0 || len(m[0].sessionIDs()) > 0 || !m[0].blames("b", ErrSilent)() {
					c.Fatalf("the keys are still used, or there is no word: %v", m[0].Troubles())
				}
				noHandshakes.Store(false)
				c.within(firstContact, "new keys", joined(m...))
			})
		})
	}
}

func TestAClientReplacesKeysThatTheMemberHasWorn(t *testing.T) {
	onFakeTime(t, "a", func(c *cluster) {
		a, client := c.start("a", introduceMembers), c.join("x", c.Addr("a"))
		c.within(time.Second, "linked", client.linkedTo("a"))
		a.update(func(clock.Time) { a.clients[client.ID()].current.sent.Store(wornSealed) })
		for range 50 {
			c.talks(client, a)
		}
		if n := client.meetings.Load(); n != 2 {
			c.Fatalf("%d handshakes", n)
		}
	})
}

func TestAMemberWaitsForItsOwnNameAndSaysSo(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		var resolves atomic.Bool
		a := c.start("a", func(config *Config) {
			conn := config.Conn
			config.Conn = nil
			config.bind = func(context.Context, string) (net.PacketConn, error) {
				if !resolves.Load() {
					return nil, fmt.Errorf("a.test:7420 %w", ErrOwnAddress)
				}
				return conn, nil
			}
		})
		b := c.start("b")
		a.Broadcast([]byte("early"), route.Flood)
		time.Sleep(10 * time.Second)
		if _, err := a.Call(c.Context(), c.Addr("b"), nil); !errors.Is(err, ErrOwnAddress) ||
			!a.blames("a", ErrOwnAddress)() || a.log.count("\n") != 1 || a.log.count("waiting to listen") != 1 {
			c.Fatalf("call %v, troubles %v, log %q", err, a.Troubles(), a.log.lines)
		}
		resolves.Store(true)
		c.within(time.Second, "joined", joined(a, b))
		if len(a.Troubles()) > 0 {
			c.Fatal(a.Troubles())
		}
	})
}
