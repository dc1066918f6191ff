package route

import (
	"github.com/caucus/caucus/internal/clock"
)

// Reach says how hard a message tries. Either way it is delivered at most once.
type Reach uint8

const (
	// Shortest takes the direct link if it works or nothing better is known, else the shortest working path.
	Shortest Reach = iota
	// Flood also takes other paths, whatever link state says: all of them in a cluster of up to
	// nine, and two relays in a larger one.
	Flood
)

// floodLimit is the largest cluster in which a flood, of about n² packets, takes every path.
const floodLimit = 9

func (r *Router) small() bool { return len(r.nodes) <= floodLimit }

// A mode tells the nodes on the way what to do with a message.
const (
	modeRouted = iota // pass it along the shortest path
	modeSpread        // pass its first copy to every neighbour
	modeRival         // as modeRouted, but for the router itself: it holds a life that a row still bears
)

// envelope goes before each fragment of a message.
type envelope struct {
	origin, target nodeID
	mode, hopsLeft byte
	piece
}

func (e *envelope) append(b []byte) []byte {
	return e.piece.append(append(e.target.append(e.origin.append(b)), e.mode, e.hopsLeft))
}

func (d *decoder) envelope() envelope { return envelope{d.id(), d.id(), d.byte(), d.byte(), d.piece()} }

func (r *Router) newEnvelope(target nodeID, mode byte, p piece) envelope {
	return envelope{r.self.id, target, mode, byte(len(r.nodes)), p}
}

// Send sends up to MaxPayload bytes to a peer. It may be lost or overtaken, and is lost for
// certain if the name is not a peer's. A node is not its own peer.
func (r *Router) Send(now clock.Time, to string, payload []byte, reach Reach) {
	if target := r.peerNamed(to); target != nil {
		r.originate(now, target.id, payload, reach)
	}
}

// Broadcast is Send to every peer, at the cost of one flood.
func (r *Router) Broadcast(now clock.Time, payload []byte, reach Reach) {
	r.originate(now, everyone, payload, reach)
}

func (r *Router) originate(now clock.Time, target nodeID, payload []byte, reach Reach) {
	for p, fragment := range split(r.life, &r.serial, payload) {
		e := r.newEnvelope(target, modeRouted, p)
		switch {
		case reach == Shortest:
			r.route(now, nil, e, fragment)
		case r.small():
			e.mode = modeSpread
			r.spread(now, nil, e, fragment)
		default:
			r.scatter(now, e, fragment)
		}
	}
}

func (r *Router) receiveMessage(now clock.Time, from *node, d decoder) {
	e := d.envelope()
	origin, fragment := r.nodeWithID(e.origin), d.rest
	if d.failed || origin == nil || origin == r.self {
		return
	}
	forUs := e.target == r.self.id || e.target == everyone
	fresh := (forUs || e.mode == modeSpread) && origin.inbox.admit(e.piece)
	if e.target != r.self.id && e.hopsLeft > 0 {
		e.hopsLeft--
		if e.mode != modeSpread {
			r.route(now, from, e, fragment)
		} else if fresh {
			r.spread(now, from, e, fragment)
		}
	}
	if !forUs || !fresh {
		return
	}
	if e.mode == modeRival {
		if other := d.life(); !d.failed {
			r.outlive(now, other)
		}
	} else if payload, whole := origin.inbox.assemble(now, e.piece, fragment); whole {
		r.out.Deliver(origin.name, payload)
	}
}

// relay hands a fragment to a neighbour.
func (r *Router) relay(now clock.Time, via *node, e envelope, fragment []byte) {
	r.out.Transmit(via.name, append(e.append(r.start(now, via, kindMessage)), fragment...))
}

// targets lists the peers that an envelope is addressed to.
func (r *Router) targets(e *envelope) []*node {
	if e.target == everyone {
		return r.peers
	}
	if target := r.nodeWithID(e.target); target != nil {
		return r.nodes[target.index : target.index+1]
	}
	return nil
}

// route sends each target its own copy by the shortest path. At the origin, from is nil.
func (r *Router) route(now clock.Time, from *node, e envelope, fragment []byte) {
	for _, target := range r.targets(&e) {
		if target.id == e.origin {
			continue
		}
		via := r.nextHop(target)
		if via == from { // the two views disagree, and handing it back would only loop
			via = target
		}
		e.target = target.id
		r.relay(now, via, e, fragment)
	}
}

func (r *Router) nextHop(target *node) *node {
	if target.link.works() {
		return target
	}
	return r.nodes[r.View().firstHops[target.index]]
}

func (r *Router) spread(now clock.Time, from *node, e envelope, fragment []byte) {
	for _, peer := range r.peers {
		if peer != from && peer.id != e.origin {
			r.relay(now, peer, e, fragment)
		}
	}
}

// scatter is a large cluster's flood: the shortest path, the direct link, and two relays. One is
// the neighbour heard last, whose link is the likeliest to work; the other differs each time.
func (r *Router) scatter(now clock.Time, e envelope, fragment []byte) {
	r.route(now, nil, e, fragment)
	for _, target := range r.targets(&e) {
		if r.nextHop(target) != target {
			direct := e
			direct.target = target.id
			r.relay(now, target, direct, fragment)
		}
	}
	drawn := r.peers[mix(uint64(r.life)<<32+e.serial)%uint64(len(r.peers))]
	var latest *node
	for _, peer := range r.peers {
		if peer != drawn && peer.id != e.target && (latest == nil || peer.link.heardAt > latest.link.heardAt) {
			latest = peer
		}
	}
	r.relay(now, drawn, e, fragment)
	r.relay(now, latest, e, fragment)
}
