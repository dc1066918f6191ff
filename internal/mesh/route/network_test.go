package route

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

const ms = time.Millisecond

// network runs routers on fake time, in steps of a millisecond.
type network struct {
	random   *rand.Rand
	now      clock.Time
	names    []string
	hosts    []*host
	inFlight map[clock.Time][]flight
	delay    func(from, to int) time.Duration
	lost     func(from, to int) bool
	sent     int
}

type flight struct {
	from, to int
	packet   []byte
}

type host struct {
	*Router
	network *network
	index   int
	epoch   clock.Time // no two clocks agree
	got     []string
}

// oneWay is the delay of a link unless a test says otherwise.
func oneWay(from, to int) time.Duration { return time.Duration(10+from+to) * ms }

func newNetwork(t testing.TB, size int, seed uint64) *network {
	t.Logf("seed %d", seed)
	n := &network{random: rand.New(rand.NewPCG(seed, 0)), inFlight: map[clock.Time][]flight{}, delay: oneWay, hosts: make([]*host, size)}
	n.heal()
	for i := range size {
		n.names = append(n.names, fmt.Sprintf("n%02d", i))
	}
	for i := range size {
		n.restart(i)
	}
	return n
}

func settledNetwork(t testing.TB, size int) *network {
	n := newNetwork(t, size, 1)
	n.run(3 * time.Second)
	n.sent = 0
	return n
}

func (n *network) restart(i int) {
	h := &host{network: n, index: i, epoch: n.now - clock.Time(n.random.Int64N(1e6)*1e6)}
	h.Router = New(n.names[i], n.random.Uint64(), h)
	n.hosts[i] = h
	h.SetPeers(h.now(), n.names)
}

func (n *network) heal()  { n.lost = func(int, int) bool { return false } }
func (n *network) chain() { n.lost = func(from, to int) bool { return from-to != 1 && to-from != 1 } }

func (n *network) run(d time.Duration) {
	for end := n.now.Add(d); n.now < end; {
		n.now = n.now.Add(ms)
		for _, f := range n.inFlight[n.now] {
			n.hosts[f.to].Receive(n.hosts[f.to].now(), n.names[f.from], f.packet)
		}
		delete(n.inFlight, n.now)
		for _, h := range n.hosts {
			h.Tick(h.now())
		}
	}
}

// within runs until every host's view is good, and fails the test if that takes longer than limit.
func (n *network) within(t testing.TB, limit time.Duration, what string, good func(*View) bool) {
	t.Helper()
	start := n.now
	for slices.ContainsFunc(n.hosts, func(h *host) bool { return !good(h.View()) }) {
		if n.now.Sub(start) > limit {
			t.Fatalf("not within %v: %s", limit, what)
		}
		n.run(ms)
	}
	t.Logf("%s: %v", what, n.now.Sub(start))
}

func (h *host) now() clock.Time { return h.network.now - h.epoch }

func (h *host) Transmit(neighbour string, packet []byte) {
	if len(packet) > MaxPacket {
		panic(fmt.Sprint("a packet of ", len(packet), " bytes"))
	}
	n := h.network
	n.sent++
	if to, ok := slices.BinarySearch(n.names, neighbour); ok && !n.lost(h.index, to) {
		at := n.now.Add(max(ms, n.delay(h.index, to).Round(ms)))
		n.inFlight[at] = append(n.inFlight[at], flight{h.index, to, bytes.Clone(packet)})
	}
}

func (h *host) Deliver(from string, payload []byte) { h.got = append(h.got, from+":"+string(payload)) }

func (h *host) expect(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(h.got, want) {
		t.Fatalf("%s got %.60q, want %.60q", h.network.names[h.index], h.got, want)
	}
	h.got = nil
}

func everyLink(good func(i, j int, rtt time.Duration) bool) func(*View) bool {
	return func(v *View) bool {
		for i, row := range v.RTT {
			for j, rtt := range row {
				if i != j && !good(i, j, rtt) {
					return false
				}
			}
		}
		return true
	}
}

func exact(i, j int, rtt time.Duration) bool { return rtt == 2*oneWay(i, j) }

func firstNoteIs(note string) func(*View) bool {
	return func(v *View) bool { return string(v.Notes[0]) == note }
}
