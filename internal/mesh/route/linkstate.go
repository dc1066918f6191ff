package route

import (
	"bytes"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

// In probe intervals: the least time between rows that only tell of changed round trips, and the
// time after which even small changes are told.
const (
	driftIntervals   = 5
	refreshIntervals = 100
)

// gapPerPair sets the longest time between rows while links keep changing: 4 s among 64 members.
const gapPerPair = time.Millisecond

// SetNote attaches up to MaxNote bytes to this node's row. A change is flooded at once.
func (r *Router) SetNote(now clock.Time, note []byte) {
	if len(note) > MaxNote {
		panic("route: note longer than MaxNote")
	}
	if !bytes.Equal(note, r.self.row.note) {
		r.publish(now, append([]byte(nil), note...))
	}
}

// gossipGap is the least time between two rows, or two summaries, that links cause. It gathers
// the many changes of a start or a partition into a few packets.
func (r *Router) gossipGap() time.Duration { return r.interval / 4 }

// publishSoon tells of a change to a link. Each row costs every member some work, so a large cluster
// backs off as OSPF does: the first change goes at once, and the gap grows while changes keep coming.
func (r *Router) publishSoon(now clock.Time) {
	if r.publishAt != clock.Never {
		return
	}
	longest := max(r.gossipGap(), time.Duration(len(r.nodes)*len(r.nodes))*gapPerPair)
	if r.small() || now.Sub(r.publishedAt) > 2*longest {
		r.rowGap = r.gossipGap()
	} else {
		r.rowGap = min(max(2*r.rowGap, r.gossipGap()), longest)
	}
	if r.publishAt = r.publishedAt.Add(r.rowGap); now >= r.publishAt {
		r.publish(now, r.self.row.note)
	}
}

func (r *Router) publish(now clock.Time, note []byte) {
	w := row{
		edition:  edition{r.life, r.self.row.number + 1},
		outlived: r.outlived,
		note:     note,
		rtt:      make([]time.Duration, len(r.nodes)),
	}
	for _, peer := range r.peers {
		w.rtt[peer.index] = peer.link.rtt()
	}
	w.encoded = r.encodeRow(&w)
	r.store(r.self, w)
	r.publishedAt, r.publishAt = now, clock.Never
	for _, peer := range r.peers {
		r.sendRow(now, peer, r.self)
	}
}

// rowIsStale reports whether this node's row no longer describes its links.
func (r *Router) rowIsStale(now clock.Time) bool {
	age := now.Sub(r.publishedAt)
	return slices.ContainsFunc(r.peers, func(peer *node) bool {
		told, rtt := r.self.row.rtt[peer.index], peer.link.rtt()
		if told == rtt {
			return false
		}
		return told == 0 || rtt == 0 || age >= refreshIntervals*r.interval ||
			(age >= driftIntervals*r.interval && peer.link.gauge.movedFrom(told))
	})
}

func (r *Router) store(author *node, w row) {
	if !slices.Equal(w.rtt, author.row.rtt) || !bytes.Equal(w.note, author.row.note) {
		r.invalidateView()
	}
	r.digest ^= author.digest()
	author.row = w
	r.digest ^= author.digest()
}

func (n *node) digest() uint32 {
	return uint32(mix(mix(uint64(n.id)+uint64(n.row.life)) + n.row.number))
}

func (r *Router) sendRow(now clock.Time, to, author *node) {
	r.out.Transmit(to.name, append(r.start(now, to, kindRow), author.row.encoded...))
}

func (r *Router) receiveRow(now clock.Time, from *node, encoded []byte) {
	d := decoder{rest: encoded}
	author, offered := r.nodeWithID(d.id()), d.edition()
	if author == nil || d.failed {
		return
	}
	if author == r.self {
		r.outlive(now, offered.life)
		return
	}
	held := &author.row
	if offered.life == held.life && offered.number <= held.number {
		return
	}
	switch w, ok := r.decodeRow(bytes.Clone(encoded)); {
	case !ok:
	case w.replaces(held):
		r.store(author, w)
		r.passOnRow(now, from, author)
	case !held.replaces(&w):
		// Only the author knows which life is the present one. If it is w's, from has a path to it.
		r.serial++
		r.relay(now, from, r.newEnvelope(author.id, modeRival, piece{life: r.life, serial: r.serial}), held.life.append(nil))
	}
}

// outlive declares that any other life of this node, which some row still bears, is over.
func (r *Router) outlive(now clock.Time, other life) {
	if other != r.life && !slices.Contains(r.outlived, other) {
		r.outlived = pushNewest(r.outlived, other, maxOutlived)
		r.publish(now, r.self.row.note)
	}
}

// passOnRow floods a new row. A large cluster sends it only down the author's shortest paths.
func (r *Router) passOnRow(now clock.Time, from, author *node) {
	var onward nodeSet
	for _, peer := range r.peers {
		if peer != from && peer != author && peer.link.heard() && (r.small() || author.row.rtt[peer.index] == 0) {
			onward |= only(peer.index)
		}
	}
	if onward != 0 && !r.small() {
		onward &= r.View().nextAfter(author.index, r.self.index)
	}
	for i := range onward.all() {
		r.sendRow(now, r.nodes[i], author)
	}
}

// repairRows asks one neighbour in turn, of those whose rows differ, for what a flood failed to bring.
func (r *Router) repairRows(now clock.Time) {
	for range r.peers {
		r.lastAsked = (r.lastAsked + 1) % len(r.peers)
		if peer := r.peers[r.lastAsked]; r.differsFrom(peer) {
			r.sendSummary(now, peer)
			return
		}
	}
}

func (r *Router) differsFrom(peer *node) bool {
	return peer.link.works() && peer.link.last.digest != r.digest
}

func (r *Router) sendSummary(now clock.Time, to *node) {
	r.askedAt = now
	packet := r.start(now, to, kindSummary)
	for _, n := range r.nodes {
		packet = appendEdition(packet, n.id, n.row.edition)
	}
	r.out.Transmit(to.name, packet)
}

func (r *Router) receiveSummary(now clock.Time, from *node, d decoder) {
	for len(d.rest) > 0 {
		author, theirs := r.nodeWithID(d.id()), d.edition()
		if author == nil || d.failed || author.row.number == 0 {
			continue
		}
		if author.row.life != theirs.life || author.row.number > theirs.number {
			r.sendRow(now, from, author)
		}
	}
}
