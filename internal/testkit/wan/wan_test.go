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
