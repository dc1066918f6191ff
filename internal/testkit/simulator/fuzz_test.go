package simulator

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
)

// FuzzMessage requires that no message makes a node panic. Its sender holds the secret and is trusted,
// so a lie may well break a promise. Raft's own messages are left out, since it panics at a lie by design.
func FuzzMessage(f *testing.F) {
	w, kinds := NewWorld(1, "a", "b", "c"), map[string]bool{}
	w.AddClient("client")
	w.Drop = func(_ string, _ *Host, m *wire.Message) bool {
		if data, err := proto.Marshal(m); err == nil && !kinds[fmt.Sprintf("%T", m.Kind)] {
			kinds[fmt.Sprintf("%T", m.Kind)] = true
			f.Add(data)
		}
		return false
	}
	for _, host := range w.Hosts {
		host.Start()
	}
	w.After(4*time.Second, w.Hosts[0].Crash)
	if err := w.Run(6 * time.Second); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		message := new(wire.Message)
		if proto.Unmarshal(data, message) != nil || isRaft(message) || message.GetMembership() != nil || message.GetRelay() != nil {
			return
		}
		c := lan(t, 1, "a", "b", "c")
		c.AddClient("client")
		for _, host := range c.Hosts {
			host.Start()
		}
		c.next(nil, 8*time.Second)
		message.Cluster = c.cluster
		for _, host := range c.Hosts {
			host.process.inject("b", message)
		}
		_ = c.Run(100 * time.Millisecond)
	})
}
