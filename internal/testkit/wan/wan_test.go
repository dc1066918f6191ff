package wan

import (
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

// arrivals sends packets and returns when each came, until the receiver is closed a second later.
func arrivals(t *testing.T, n *Network, from, to string, count int) (delays []time.Duration) {
	sender, receiver, start := n.Listen(from), n.Listen(to), time.Now()
	time.AfterFunc(time.Second, func() { _ = receiver.Close() })
	for range count {
		if _, err := sender.WriteTo([]byte("hi"), receiver.LocalAddr()); err != nil {
			t.Fatal(err)
		}
	}
	for buffer := make([]byte, 8); ; {
		size, source, err := receiver.ReadFrom(buffer)
		if errors.Is(err, net.ErrClosed) {
			return delays
		}
		if string(buffer[:size]) != "hi" || source.String() != n.Addr(from) {
			t.Fatalf("%q from %v", buffer[:size], source)
		}
		delays = append(delays, time.Since(start))
	}
}

func TestEachDirectionHasItsOwnDelayCutAndLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := New(1)
		n.SetDelay("a", "b", 30*time.Millisecond)
		n.Cut("a", "b")
		if there, back := arrivals(t, n, "a", "b", 1), arrivals(t, n, "b", "a", 1); len(there) != 0 || len(back) != 1 || back[0] != 0 {
			t.Errorf("across a cut: %v there, %v back", there, back)
		}
		n.Heal("a", "b")
		n.SetLoss("a", "b", 0.25)
		if got := arrivals(t, n, "a", "b", 1000); len(got) < 700 || len(got) > 800 || got[0] != 30*time.Millisecond {
			t.Errorf("%d of 1000 arrived", len(got))
		}
	})
}

func TestOrderIsolationAndRemapping(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := New(1)
		client, server := n.Open("client"), n.Listen("server")
		n.SetDelay("client", "server", time.Millisecond)
		exchange := func(first, last byte) (from net.Addr) {
			t.Helper()
			for i := first; i <= last; i++ {
				_, _ = client.WriteTo([]byte{i}, server.LocalAddr())
			}
			for i, got := first, make([]byte, 1); i <= last; i++ {
				if _, from, _ = server.ReadFrom(got); got[0] != i {
					t.Fatalf("got packet %d, want %d", got[0], i)
				}
			}
			return from
		}
		old := exchange(1, 100)
		n.Isolate("server")
		_, _ = client.WriteTo([]byte{0}, server.LocalAddr())
		n.Reconnect("server")
		n.Remap("client")
		fresh := exchange(101, 101)
		_, _ = server.WriteTo([]byte("to the old port"), old)
		_, _ = server.WriteTo([]byte("to the new port"), fresh)
		got := make([]byte, 100)
		if size, _, _ := client.ReadFrom(got); string(got[:size]) != "to the new port" {
			t.Errorf("got %q", got[:size])
		}
	})
}
