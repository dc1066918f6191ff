package route

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestEveryNodeSoonHoldsTheWholeMatrix(t *testing.T) {
	for _, size := range []int{2, 5, 9, 30} {
		n := newNetwork(t, size, 1)
		n.within(t, 500*ms, fmt.Sprint(size, " nodes measured"), everyLink(exact))
	}
}

func TestTheLargestRowFitsAPacket(t *testing.T) {
	h := newNetwork(t, MaxNodes, 1).hosts[0]
	for _, peer := range h.peers {
		peer.link = link{credit: 1, last: header{flags: flagHearsYou}, gauge: gauge{figure: maxRTT}}
	}
	h.outlived, h.self.row.number = make([]life, maxOutlived), 1<<63
	h.SetNote(h.now(), []byte(strings.Repeat("x", MaxNote)))
	if w, ok := h.decodeRow(h.self.row.encoded); !ok || len(w.note) != MaxNote || w.rtt[MaxNodes-1] != maxRTT {
		t.Fatalf("decoded as %+v, %v", w, ok)
	}
}

func TestCutsAndHealsAreSoonKnown(t *testing.T) {
	for name, lost := range map[string]func(from, to int) bool{
		"both ways": func(from, to int) bool { return from+to == 1 },
		"one way":   func(from, to int) bool { return from == 0 && to == 1 },
	} {
		t.Run(name, func(t *testing.T) {
			n := settledNetwork(t, 5)
			n.lost = lost
			n.within(t, 750*ms, "cut", everyLink(func(i, j int, rtt time.Duration) bool { return (rtt == 0) == (i+j == 1) }))
			if hops, rtt, _ := n.hosts[4].View().Path(0, 1); !slices.Equal(hops, []int{0, 2, 1}) || rtt != 50*ms {
				t.Fatalf("path %v takes %v", hops, rtt)
			}
			n.run(time.Minute)
			n.heal()
			n.within(t, 160*ms, "healed", everyLink(exact))
		})
	}
}

func TestLinksAmongUnreachableNodesAreNotBelieved(t *testing.T) {
	n := settledNetwork(t, 5)
	n.lost = func(from, to int) bool { return from > 2 || to > 2 }
	n.run(time.Second)
	v := n.hosts[0].View()
	if _, _, ok := v.Path(3, 4); ok || !slices.Equal(v.Reachable, []bool{true, true, true, false, false}) {
		t.Fatalf("view %+v", v)
	}
}

func TestLossAndJitterKillNoLink(t *testing.T) {
	n := settledNetwork(t, 5)
	n.lost = func(int, int) bool { return n.random.Float64() < 0.05 }
	n.delay = func(int, int) time.Duration { return 40*ms + time.Duration(n.random.Int64N(int64(20*ms))) }
	n.run(5 * time.Second)
	before := n.hosts[0].Version()
	for range 6000 {
		n.run(100 * ms)
		n.within(quiet{t}, 0, "steady", everyLink(func(_, _ int, rtt time.Duration) bool { return rtt > 80*ms && rtt < 110*ms }))
	}
	if rows := n.hosts[0].Version() - before; rows > 600 {
		t.Fatalf("%d rows in ten minutes", rows)
	}
}

type quiet struct{ testing.TB }

func (quiet) Logf(string, ...any) {}

func TestPassingTroubleMovesNothing(t *testing.T) {
	for name, trouble := range map[string]func(*network){
		"a quarter-second outage": func(n *network) {
			n.lost = func(int, int) bool { return true }
			n.run(250 * ms)
		},
		"a busy processor": func(n *network) {
			n.delay = func(from, to int) time.Duration {
				return oneWay(from, to) + time.Duration(n.random.IntN(4)/3*80)*ms
			}
			n.run(3 * time.Second)
		},
		"a pause of every node": func(n *network) {
			for _, h := range n.hosts {
				h.epoch = h.epoch.Add(-time.Minute)
			}
		},
	} {
		n := settledNetwork(t, 5)
		before := n.hosts[0].Version()
		trouble(n)
		n.heal()
		n.delay = oneWay
		n.run(3 * time.Second)
		if n.hosts[0].Version() != before {
			t.Errorf("%s changed the view to %v", name, n.hosts[0].View().RTT)
		}
	}
}

func TestALastingChangeOfDelayIsFollowed(t *testing.T) {
	n := settledNetwork(t, 5)
	n.delay = func(int, int) time.Duration { return 70 * ms }
	n.within(t, 2500*ms, "slower", everyLink(func(_, _ int, rtt time.Duration) bool { return rtt == 140*ms }))
	n.delay = oneWay
	n.within(t, 2500*ms, "faster", everyLink(exact))
}

func TestBusyLinksAreNotProbed(t *testing.T) {
	n := settledNetwork(t, 2)
	for range 100 {
		for _, h := range n.hosts {
			h.Broadcast(h.now(), nil, Shortest)
		}
		n.run(50 * ms)
	}
	if n.sent != 200 {
		t.Fatalf("200 messages took %d packets", n.sent)
	}
}

func TestIdleTrafficOfANodeIsBounded(t *testing.T) {
	for _, size := range []int{5, 30} {
		n := settledNetwork(t, size)
		n.run(10 * time.Second)
		if rate := n.sent / size / 10; rate > min(10*(size-1), 82) {
			t.Errorf("each of %d nodes sends %d packets a second", size, rate)
		}
	}
}

func TestNotesCrossAChainAtOnce(t *testing.T) {
	for _, size := range []int{5, 12} {
		n := settledNetwork(t, size)
		n.chain()
		n.delay = func(int, int) time.Duration { return 10 * ms }
		n.run(5 * time.Second)
		n.hosts[0].SetNote(n.hosts[0].now(), []byte("new"))
		n.within(t, time.Duration(size-1)*10*ms, "note", firstNoteIs("new"))
	}
}

func TestALostNoteIsRepaired(t *testing.T) {
	n := settledNetwork(t, 5)
	n.lost = func(int, int) bool { return true }
	n.hosts[0].SetNote(n.hosts[0].now(), []byte("new"))
	n.heal()
	n.within(t, 250*ms, "repair", firstNoteIs("new"))
}

func TestARestartedNodeIsHeardAtOnce(t *testing.T) {
	n := settledNetwork(t, 5)
	for i := range 100 {
		n.hosts[0].SetNote(n.hosts[0].now(), fmt.Append(nil, "old", i))
		n.hosts[0].Send(n.hosts[0].now(), "n01", nil, Flood)
	}
	n.run(time.Second)
	n.hosts[1].got = nil
	n.restart(0)
	n.hosts[0].SetNote(n.hosts[0].now(), []byte("new"))
	n.hosts[0].Send(n.hosts[0].now(), "n01", []byte("back"), Shortest)
	n.run(oneWay(0, 1))
	n.hosts[1].expect(t, "n00:back")
	n.within(t, 50*ms, "note", firstNoteIs("new"))
	n.within(t, 200*ms, "links", everyLink(exact))
}

// Restarts, cuts and very late packets leave rows of many lives about. No node may step back to
// an earlier life, and all must end on the last, even along a chain.
func TestOldRowsNeverWin(t *testing.T) {
	for seed := range uint64(40) {
		size := 3 + int(seed%10)
		n := newNetwork(quiet{t}, size, seed)
		n.delay = func(int, int) time.Duration { return time.Duration(1+n.random.IntN(20)/19*900) * ms }
		seen := make([]byte, size)
		for generation := byte(1); generation <= 8; generation++ {
			cuts := n.random.Perm(size * size)
			n.lost = func(from, to int) bool { return cuts[from*size+to] < size*size*2/3 }
			n.restart(0)
			n.hosts[0].SetNote(n.hosts[0].now(), []byte{generation})
			for range n.random.IntN(500) {
				n.run(ms)
				for i, h := range n.hosts {
					if note := h.nodes[0].row.note; note != nil && note[0] < seen[i] {
						t.Fatalf("seed %d: node %d went from life %d back to %d", seed, i, seen[i], note[0])
					} else if note != nil {
						seen[i] = note[0]
					}
				}
			}
		}
		n.chain()
		n.delay = oneWay
		n.within(quiet{t}, 10*time.Second, fmt.Sprint("the last life, at seed ", seed), firstNoteIs("\x08"))
	}
}

func TestListsMayDifferForAWhile(t *testing.T) {
	n := newNetwork(t, 4, 1)
	n.hosts[2].SetPeers(n.hosts[2].now(), n.names[1:])
	n.run(time.Second)
	if v := n.hosts[2].View(); !slices.Equal(v.Names, n.names[1:]) || v.RTT[0][2] != 2*oneWay(1, 3) {
		t.Fatalf("view %+v", v)
	}
	n.hosts[2].SetPeers(n.hosts[2].now(), n.names)
	n.within(t, 300*ms, "joined", everyLink(exact))
}
