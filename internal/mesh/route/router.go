// Package route measures the links among a cluster's nodes, shares the figures, and carries
// messages around dead links. A Router is a state machine with no I/O, goroutine or clock of its
// own: the same calls always give the same packets.
package route

import (
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

// Output takes what a Router produces. Slices are valid only during the call, which must not
// re-enter the Router.
type Output interface {
	// Transmit sends at most MaxPacket bytes over the direct link to a neighbour.
	Transmit(neighbour string, packet []byte)
	// Deliver hands over a message. Only Router.Receive calls it, and at most once.
	Deliver(from string, payload []byte)
}

// node is a member of the cluster, as one router knows it.
type node struct {
	name  string
	id    nodeID
	index int
	link  link
	row   row
	inbox inbox
}

// Router is one node's part of the mesh. It is not safe for concurrent use.
type Router struct {
	out      Output
	life     life
	outlived []life
	self     *node
	nodes    []*node // sorted by name
	peers    []*node // nodes without self
	interval time.Duration

	serial    uint64
	digest    uint32 // of the editions of all rows
	lastAsked int    // position in peers

	intervalAt, burstAt, publishAt clock.Time    // when each is next due
	rowGap                         time.Duration // the present least time between rows
	publishedAt, askedAt           clock.Time

	version uint64
	view    *View // nil when out of date
	packet  [MaxPacket]byte
}

// New returns a router with no peers. The seed must be drawn afresh for each process.
func New(name string, seed uint64, out Output) *Router {
	self := &node{name: name, id: idOf(name), row: row{rtt: []time.Duration{0}}}
	return &Router{
		out: out, life: life(mix(seed)), self: self, nodes: []*node{self}, interval: minProbeInterval,
		digest: self.digest(), intervalAt: clock.Never, burstAt: clock.Never, publishAt: clock.Never,
	}
}

// SetPeers replaces the list of nodes, which may or may not name this one. Other nodes may hold
// other lists. A list of more than MaxNodes, with this node, is a bug in the caller, and panics.
func (r *Router) SetPeers(now clock.Time, names []string) {
	names = slices.Compact(slices.Sorted(slices.Values(append([]string{r.self.name}, names...))))
	if len(names) > MaxNodes {
		panic("route: more than MaxNodes nodes")
	}
	if slices.EqualFunc(names, r.nodes, func(name string, n *node) bool { return name == n.name }) {
		return
	}
	nodes := make([]*node, len(names))
	for i, name := range names {
		if nodes[i] = r.nodeWithID(idOf(name)); nodes[i] == nil {
			nodes[i] = &node{name: name, id: idOf(name), inbox: inbox{limit: MaxAssembly}}
		}
		nodes[i].index = i
	}
	r.nodes, r.digest = nodes, 0
	r.peers = slices.Delete(slices.Clone(nodes), r.self.index, r.self.index+1)
	for _, n := range nodes {
		n.row, _ = r.decodeRow(n.row.encoded) // positions have moved; no row gives an empty one
		r.digest ^= n.digest()
	}
	r.interval = max(minProbeInterval, time.Duration(len(r.peers))*intervalPerPeer)
	r.intervalAt = min(r.intervalAt, now.Add(r.interval))
	r.invalidateView()
	r.publish(now, r.self.row.note)
}

// Receive takes a packet that came over the direct link from a neighbour.
func (r *Router) Receive(now clock.Time, neighbour string, packet []byte) {
	r.ReceiveLate(now, now, neighbour, packet)
}

// ReceiveLate is Receive for a packet that has waited since it arrived. The wait counts towards
// neither end's round trip.
func (r *Router) ReceiveLate(now, arrived clock.Time, neighbour string, packet []byte) {
	d := decoder{rest: packet}
	from, h := r.peerNamed(neighbour), d.header()
	if from == nil || d.failed || len(packet) > MaxPacket {
		return
	}
	worked := from.link.works()
	r.hear(now, arrived, from, h)
	switch h.kind {
	case kindRow:
		r.receiveRow(now, from, d.rest)
	case kindSummary:
		r.receiveSummary(now, from, d)
	case kindMessage:
		r.receiveMessage(now, from, d)
	}
	if !worked && r.differsFrom(from) && now.Sub(r.askedAt) >= r.gossipGap() {
		r.sendSummary(now, from)
	}
}

// Tick does what is due, and returns when more will be. Any other call may bring that time
// forward, so call Tick after each: it costs nothing when nothing is due.
func (r *Router) Tick(now clock.Time) (next clock.Time) {
	if now >= r.publishAt {
		r.publish(now, r.self.row.note)
	}
	if now >= r.burstAt {
		r.continueBursts(now)
	}
	if now >= r.intervalAt {
		r.endInterval(now)
	}
	return min(r.publishAt, r.burstAt, r.intervalAt)
}

// endInterval does all periodic work, for all peers, in one wake-up.
func (r *Router) endInterval(now clock.Time) {
	r.intervalAt = now.Add(r.interval)
	for _, peer := range r.peers {
		peer.link.credit = max(peer.link.credit-1, 0)
		peer.link.gauge.endInterval()
		peer.inbox.expire(now)
	}
	if r.rowIsStale(now) {
		r.publishSoon(now)
	}
	r.repairRows(now)
	r.probeIdleLinks(now)
}

// Patience is the silence after which a link counts as dead. It grows with the cluster.
func (r *Router) Patience() time.Duration { return (patience + 1) * r.interval }

// Version rises whenever View changes.
func (r *Router) Version() uint64 { return r.version }

// View returns the same value until Version changes.
func (r *Router) View() *View {
	if r.view == nil {
		r.view = newView(r.nodes, r.self.index)
	}
	return r.view
}

func (r *Router) invalidateView() {
	r.version++
	r.view = nil
}

func (r *Router) peerNamed(name string) *node {
	for _, peer := range r.peers {
		if peer.name == name {
			return peer
		}
	}
	return nil
}

func (r *Router) nodeWithID(id nodeID) *node {
	for _, n := range r.nodes {
		if n.id == id {
			return n
		}
	}
	return nil
}
