package mesh

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/caucus/caucus/internal/mesh/meshpb"
	"github.com/caucus/caucus/internal/mesh/route"
)

func (c *cluster) udpAddr(host string) net.Addr {
	return net.UDPAddrFromAddrPort(netip.MustParseAddrPort(c.Addr(host)))
}

func TestTrafficCannotBeReadRepeatedOrAltered(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		var seen recorder
		a := c.start("a", tap(func(packet []byte) bool {
			_, _ = seen.Write(packet)
			return true
		}))
		b := c.start("b")
		c.within(time.Second, "joined", joined(a, b))
		a.Send("b", []byte("meet at dawn"), route.Shortest)
		time.Sleep(time.Second)
		a.stop(c)
		outsider := c.Listen("outsider")
		for _, packet := range seen.lines {
			altered := []byte(packet)
			altered[min(sealedHeader-2, len(altered)-1)] ^= 1 // a counter that the window has not seen
			_, _ = outsider.WriteTo([]byte(packet), c.udpAddr("b"))
			_, _ = outsider.WriteTo(altered, c.udpAddr("b"))
			time.Sleep(100 * ms)
		}
		if seen.count("dawn") > 0 || b.got.count("a:") != 1 || b.View().Reachable[0] {
			c.Fatalf("got %q, view %+v", b.got.lines, b.View())
		}
	})
}

// A member's certificate is no secret: any client is shown it. Only its private key may open the door.
func TestACopiedOrMissingCertificateOpensNothing(t *testing.T) {
	onFakeTime(t, "a", func(c *cluster) {
		a := c.start("a")
		for i, edit := range []func(*tls.Config){
			func(config *tls.Config) { config.Certificates = nil },
			func(config *tls.Config) {
				config.Certificates[0].Certificate = a.socket.identity.tls.Certificates[0].Certificate
			},
		} {
			id, _ := newIdentity([]string{NewSecret()})
			id.dialTLS.VerifyConnection = nil
			edit(id.dialTLS)
			outsider := "outsider" + strconv.Itoa(i)
			c.SetDelay(outsider, "a", oneWay) // so that the refusal comes after the dial
			conn, err := c.bareSocket(outsider, id).dial(c.Context(), "a", literal(c.Addr("a")), dialSilence)
			if err != nil {
				c.Fatal(err)
			}
			if answer, err := exchange(c.Context(), conn, "a", &hello{Cluster: DefaultCluster}); err == nil {
				c.Fatalf("case %d was answered: %+v", i, answer)
			}
		}
	})
}

func TestAFloodCrowdsOutNobody(t *testing.T) {
	onFakeTime(t, "a b c", func(c *cluster) {
		a, b := c.start("a"), c.start("b")
		c.within(time.Second, "joined", joined(a, b))
		ctx, stop := context.WithCancel(c.Context())
		var flood sync.WaitGroup
		defer flood.Wait()
		defer stop()

		id, _ := newIdentity([]string{NewSecret()})
		outsider := c.bareSocket("outsider", id)
		c.Cut("a", "outsider") // so each handshake stays half open
		flood.Go(func() {
			random, junk := rand.NewChaCha8([32]byte{}), make([]byte, 1200)
			for i := 0; ctx.Err() == nil; i++ {
				flood.Go(func() { _, _ = outsider.dial(ctx, "a", literal(c.Addr("a")), dialSilence) })
				time.Sleep(10 * ms)
				for j := range 100 * min(i/50, 1) {
					_, _ = random.Read(junk)
					junk[0] = []byte{junk[0], packetSealed, packetKnock, packetCrashProof, packetNoKeys}[j%5]
					outsider.write(junk[:1+random.Uint64()%1200], literal(c.Addr("a"))[0])
				}
			}
		})

		gate := a.socket.gate
		c.within(time.Second, "strangers fill their places", func() bool { return len(gate.strangerConns) == maxStrangerConns })
		time.Sleep(500 * ms)
		c.within(250*ms, "a member joins", joined(a, c.start("c")))
		c.carries(b, a, 1)
		if _, err := c.call(c.Context(), "", c.secret, nil); err != nil {
			c.Error(err)
		}
		stop()
		c.within(3*connSilence, "every place is freed", func() bool { return len(gate.strangerConns)+len(gate.knownConns) == 0 })
		if _, err := CallOver(c.Context(), c.Listen("late"), "", []string{NewSecret()}, c.Addr("a"), nil); !errors.Is(err, ErrSecret) {
			c.Error(err)
		}
	})
}

func TestTheGateRemembersFewAddresses(t *testing.T) {
	g := newGate()
	for port := range 3 * maxKnown {
		addr := netip.AddrPortFrom(netip.IPv6Loopback(), uint16(port))
		if g.know(addr, addressAwaited); !g.awaits(addr) || len(g.known)+len(g.older) > 2*maxKnown {
			t.Fatalf("%d addresses after %d knocks", len(g.known), port)
		}
	}
}

// FuzzSealed checks that a session opens what was sealed for it, once, and nothing else.
func FuzzSealed(f *testing.F) {
	pair := func() (from, to *session) {
		material := bytes.Repeat([]byte("keys of a test "), 5)
		from, _ = newSession(material, netip.AddrPort{}, true)
		to, _ = newSession(material, netip.AddrPort{}, false)
		return from, to
	}
	f.Add([]byte("content"), []byte{0, 0, 0, 0, 0, 0, 0, 1}, 0)
	f.Add([]byte{}, []byte{}, 1)
	f.Fuzz(func(t *testing.T, content, damage []byte, cut int) {
		from, to := pair()
		opens := func(s *session, packet []byte) bool {
			if _, ok := sessionOf(packet); !ok {
				return false
			}
			got, _, ok := s.open(bytes.Clone(packet))
			if ok && !bytes.Equal(got, content) {
				t.Fatalf("opened as %q", got)
			}
			return ok
		}
		packet, _ := from.seal(nil, content)
		damaged := bytes.Clone(packet[:len(packet)-min(max(cut, 0), len(packet))])
		for i := range min(len(damage), len(damaged)-1) {
			damaged[i+1] ^= damage[i]
		}
		if !bytes.Equal(damaged, packet) && opens(to, damaged) || opens(from, packet) {
			t.Fatal("a damaged or reflected packet was opened")
		}
		if !opens(to, packet) || opens(to, packet) {
			t.Fatal("not opened exactly once")
		}
	})
}

// FuzzHello checks that what the other end says cannot break a log line or a terminal.
func FuzzHello(f *testing.F) {
	for _, h := range []*hello{
		{Cluster: "\x1b[2J\n", Refusal: meshpb.Refusal_OTHER_CLUSTER},
		{Name: "b\r", Process: 7, Refusal: meshpb.Refusal_OTHER_NAME, Body: []byte{0}},
	} {
		encoded, _ := proto.Marshal(h)
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := readHello(bytes.NewReader(data))
		if err != nil {
			return
		}
		if shown := fmt.Sprint(h.Name, refusalError(&hello{}, h, "a:1")); strings.ContainsAny(shown, "\x1b\r\n") {
			t.Fatalf("%q", shown)
		}
	})
}
