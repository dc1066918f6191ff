package route

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestFloodCrossesAChainThatLinkStateHasNotSeen(t *testing.T) {
	for size := 2; size <= floodLimit; size++ {
		n := settledNetwork(t, size)
		n.lost = func(from, to int) bool { return to != from+1 } // and one way only
		first := n.hosts[0]
		first.Send(first.now(), n.names[size-1], []byte("one"), Flood)
		first.Broadcast(first.now(), []byte("all"), Flood)
		n.run(200 * ms)
		first.expect(t)
		for _, h := range n.hosts[1 : size-1] {
			h.expect(t, "n00:all")
		}
		n.hosts[size-1].expect(t, "n00:one", "n00:all")
	}
}

func TestEveryReachDeliversOnce(t *testing.T) {
	for _, size := range []int{5, 12} {
		n := settledNetwork(t, size)
		for range 2 {
			for _, reach := range []Reach{Shortest, Flood} {
				n.hosts[0].Broadcast(n.hosts[0].now(), []byte("all"), reach)
				n.hosts[0].Send(n.hosts[0].now(), n.names[size-1], []byte("one"), reach)
				n.run(500 * ms)
				n.hosts[size-1].expect(t, "n00:all", "n00:one")
				for _, h := range n.hosts[1 : size-1] {
					h.expect(t, "n00:all")
				}
			}
			n.chain()
			n.run(3 * time.Second)
		}
	}
}

func TestALargeFloodIsCheapAndPassesAFreshCut(t *testing.T) {
	const size = 30
	n := settledNetwork(t, size)
	n.lost = func(from, to int) bool { return from == 0 && to == 1 }
	for _, h := range n.hosts {
		h.intervalAt = h.now().Add(time.Hour) // count the flood alone
	}
	n.hosts[0].Broadcast(n.hosts[0].now(), []byte("all"), Flood)
	n.run(200 * ms)
	n.hosts[1].expect(t, "n00:all")
	if n.sent > 3*size {
		t.Fatalf("the flood took %d packets", n.sent)
	}
}

func TestLargeMessagesSurviveReordering(t *testing.T) {
	n := settledNetwork(t, 4)
	n.chain()
	n.run(time.Second)
	n.delay = func(int, int) time.Duration { return time.Duration(n.random.IntN(30)) * ms }
	for _, size := range []int{0, 1, fragmentSize, fragmentSize + 1, 2 * fragmentSize, MaxPayload} {
		payload := make([]byte, size)
		for i := range payload {
			payload[i] = byte(n.random.Uint32())
		}
		for _, reach := range []Reach{Shortest, Flood} {
			n.hosts[0].Send(n.hosts[0].now(), "n03", payload, reach)
			n.run(100 * ms)
			n.hosts[3].expect(t, "n00:"+string(payload))
		}
	}
}

func TestUnfinishedMessagesAreBoundedAndForgotten(t *testing.T) {
	n := settledNetwork(t, 2)
	n.lost = func(int, int) bool { return n.sent%10 == 0 }
	for range 50 {
		n.hosts[0].Send(n.hosts[0].now(), "n01", make([]byte, MaxPayload), Shortest)
	}
	in := &n.hosts[1].nodes[0].inbox
	if n.run(100 * ms); len(in.partials) != 32 {
		t.Fatalf("%d messages in pieces", len(in.partials))
	}
	if n.run(assemblyTime + time.Second); len(in.partials) != 0 {
		t.Fatalf("%d messages still in pieces", len(in.partials))
	}
	n.hosts[1].expect(t)
}

func TestTheSameSeedGivesTheSamePackets(t *testing.T) {
	run := func() any {
		n := newNetwork(t, 12, 7)
		n.lost = func(int, int) bool { return n.random.IntN(2) == 0 }
		n.run(2 * time.Second)
		n.hosts[3].Broadcast(n.hosts[3].now(), nil, Flood)
		return n.inFlight
	}
	if !reflect.DeepEqual(run(), run()) {
		t.Fatal("the runs differ")
	}
}

func TestPathsMatchFloydWarshall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const none = time.Hour
		size := rapid.IntRange(2, 8).Draw(t, "size")
		v, best := &View{}, make([][]time.Duration, size)
		for i := range size {
			v.RTT = append(v.RTT, rapid.SliceOfN(rapid.SampledFrom([]time.Duration{0, 0, 0, 1, 2, 7}), size, size).Draw(t, "row"))
			for _, rtt := range v.RTT[i] {
				best[i] = append(best[i], cmp.Or(rtt, none))
			}
		}
		for k := range size {
			for i := range size {
				for j := range size {
					best[i][j] = min(best[i][j], best[i][k]+best[k][j])
				}
			}
		}
		hops, rtt, ok := v.Path(0, 1)
		var walked time.Duration
		for i := 1; i < len(hops); i++ {
			walked += cmp.Or(v.RTT[hops[i-1]][hops[i]], none)
		}
		if want := cmp.Or(v.RTT[0][1], best[0][1]); ok != (want < none) || ok && (rtt != want || walked != want) {
			t.Fatalf("path %v takes %v (%v), want %v", hops, rtt, ok, want)
		}
	})
}

// FuzzReceive feeds packets to a router, which must go on working. Transmit checks their size.
func FuzzReceive(f *testing.F) {
	n := newNetwork(f, 3, 1)
	n.hosts[0].Broadcast(0, make([]byte, fragmentSize+1), Flood)
	n.hosts[0].Send(0, "n02", []byte("relayed"), Flood)
	n.hosts[0].sendSummary(0, n.hosts[0].peers[0])
	flights := n.inFlight[n.now.Add(oneWay(0, 1))]
	for i := 1; i < len(flights); i++ {
		f.Add(flights[i-1].packet, flights[i].packet)
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		n := newNetwork(quiet{t}, 3, 1)
		h, kept := n.hosts[1], bytes.Clone(first)
		h.Receive(h.now(), "n00", first)
		h.Receive(h.now(), "n00", second)
		h.View()
		n.run(120 * ms)
		n.restart(2)
		n.hosts[2].Send(n.hosts[2].now(), "n01", []byte("still here"), Shortest)
		n.run(20 * ms)
		if !slices.Contains(h.got, "n02:still here") || !bytes.Equal(first, kept) {
			t.Fatalf("got %q", h.got)
		}
	})
}

// wire joins two routers with no delay.
type wire struct {
	packet    []byte
	delivered int
}

func (w *wire) Transmit(_ string, packet []byte) { w.packet = append(w.packet[:0], packet...) }
func (w *wire) Deliver(string, []byte)           { w.delivered++ }

func BenchmarkMessage(b *testing.B) {
	n, w, payload := settledNetwork(quiet{b}, 5), &wire{}, make([]byte, 32)
	from, to := n.hosts[0], n.hosts[4]
	from.out, to.out = w, w
	b.ReportAllocs()
	for b.Loop() {
		from.Send(from.now(), "n04", payload, Shortest)
		to.Receive(to.now(), "n00", w.packet)
	}
	if w.delivered != b.N {
		b.Fatalf("%d of %d delivered", w.delivered, b.N)
	}
}
