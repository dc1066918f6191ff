package mesh

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/caucus/caucus/internal/mesh/meshpb"
	"github.com/caucus/caucus/internal/mesh/route"
)

func TestHelloKeepsItsBytes(t *testing.T) {
	const golden = "0a0163" + "120161" + "190807060504030201" + "220162" + "2804" + "3202626f" + "3a02696e"
	h := &hello{
		Cluster: "c", Name: "a", Process: 0x0102030405060708, Wants: "b",
		Refusal: meshpb.Refusal_STRANGER, Body: []byte("bo"), Introduction: []byte("in"),
	}
	if encoded, err := proto.Marshal(h); err != nil || hex.EncodeToString(encoded) != golden {
		t.Errorf("%x, %v", encoded, err)
	}
	const unknownField = "7801"
	later, _ := hex.DecodeString(golden + unknownField)
	read, err := readHello(bytes.NewReader(later))
	if err != nil {
		t.Fatal(err)
	}
	if read.ProtoReflect().SetUnknown(nil); !proto.Equal(read, h) {
		t.Errorf("read as %v", read)
	}
}

func TestAnOlderCaucusIsNamed(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		id, _ := newIdentity([]string{c.secret})
		id.tls.NextProtos = []string{"caucus/1"}
		if _, err := c.bareSocket("b", id).quic.Listen(id.tls, nil); err != nil {
			c.Fatal(err)
		}
		a := c.start("a")
		c.within(time.Second, "named", a.blames("b", ErrVersion))
		if text := a.Troubles()["b"].Error(); !strings.Contains(text, "caucus/1") || !strings.Contains(text, "upgrade") {
			c.Error(text)
		}
	})
}

func TestMeetHearsAStrangerAndMayAdmitIt(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		var met recorder
		var welcome atomic.Pointer[member]
		introduce := func(config *Config) {
			config.Introduce = func() []byte { return []byte("I am " + config.Name) }
			config.Meet = func(name string, introduction []byte) {
				fmt.Fprintf(&met, "%s met %s: %s", config.Name, name, introduction)
				if a := welcome.Load(); a != nil {
					a.SetPeers(map[string]string{"b": c.Addr("nowhere")})
				}
			}
		}
		a := c.start("a", introduce, func(config *Config) { config.Peers = c.Peers("a") })
		b := c.start("b", introduce)
		c.start("z", introduce, func(config *Config) { config.Cluster, config.Peers = "other", c.Peers("a", "z") })
		c.within(time.Second, "refused", b.blames("a", ErrStranger))
		if met.count("a met b: I am b") == 0 || met.count("b met a: I am a") == 0 || met.count("z") > 0 {
			c.Fatalf("%q", met.lines)
		}
		before := met.count("a met b")
		welcome.Store(a)
		if c.within(time.Second, "admitted", joined(a, b)); met.count("a met b") != before+1 {
			c.Fatalf("not by the handshake that Meet saw: %q", met.lines)
		}
	})
}

func TestAListMayBeTooLongAndLeaveOutThisMember(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		m, list := c.startAll(), c.Peers("b")
		for i := range 2 * route.MaxNodes {
			list[fmt.Sprint("n", i)] = c.Addr("nowhere")
		}
		if m[0].SetPeers(list); len(m[0].View().Names) != route.MaxNodes {
			c.Fatal(m[0].View().Names)
		}
		c.carries(m[0], m[1], 1)
	})
}

func TestACrashProofNeedsNoKeysAndAFloodOfThemIsDropped(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		var proofs, changes atomic.Int64
		value := [32]byte{1, 31: 2}
		m := c.startAll(func(config *Config) {
			config.Changed = func() { changes.Add(1) }
			config.Crashed = func(got [32]byte) {
				if proofs.Add(1); got != value || config.Name != "b" {
					c.Errorf("%s got %x", config.Name, got)
				}
			}
		})
		guard := c.Open("a")
		for sent := range int64(3 * crashProofBurst) {
			if err := SendCrashProofOver(guard, m[0].Addresses(), value); err != nil {
				c.Fatal(err)
			}
			if sent == 0 {
				c.within(oneWay, "the first proof", func() bool { time.Sleep(ms); return proofs.Load() == 1 })
			}
			time.Sleep(10 * time.Microsecond)
		}
		if time.Sleep(time.Second); proofs.Load() < MaxClients || proofs.Load() > crashProofBurst+crashProofRate {
			c.Errorf("%d proofs were looked at", proofs.Load())
		}
		before := changes.Load()
		m[0].SetPeers(map[string]string{"b": c.Addr("moved")})
		if time.Sleep(ms); changes.Load() == before || !slices.Contains(m[0].Addresses(), literal(c.Addr("moved"))[0]) {
			c.Errorf("no word of %v", m[0].Addresses())
		}
	})
}
