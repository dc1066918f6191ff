package route

import (
	"time"

	"github.com/caucus/caucus/internal/clock"
)

const (
	// The probe interval grows with the cluster, so that a node sends at most 80 probes a second.
	minProbeInterval = 100 * time.Millisecond
	intervalPerPeer  = 12500 * time.Microsecond
	// A link is dead after this many intervals of silence. Counting intervals, not time, keeps a
	// node that was itself paused from blaming its links.
	patience = 6
	// A link that changes gets a burst of probes, so that both ends know and measure it quickly.
	burstProbes = 4
	burstGap    = 15 * time.Millisecond
	// An echo further off than this answers a stamp from before a restart.
	maxRTT = 10 * time.Second
)

// link is what a node knows at first hand about its direct link to a neighbour.
type link struct {
	credit  int // intervals left until the neighbour counts as silent
	last    header
	heardAt clock.Time
	sentAt  clock.Time
	burst   int // probes left in the burst
	gauge   gauge
}

func (l *link) heard() bool { return l.credit > 0 }

// works reports whether packets cross in both directions.
func (l *link) works() bool { return l.heard() && l.last.flags&flagHearsYou != 0 }

// rtt is 0 if the link is dead or not yet measured.
func (l *link) rtt() time.Duration {
	if !l.works() {
		return 0
	}
	return l.gauge.figure
}

// stamp reads the clock in microseconds, from an offset that differs in each life.
func (l life) stamp(now clock.Time) uint32 {
	return uint32(now/clock.Time(time.Microsecond)) + uint32(l)
}

// start makes the header of a packet to the neighbour. Its echo is the neighbour's last stamp, moved
// on by the time it was held here, so any packet measures the round trip and none needs an answer.
func (l *link) start(now clock.Time, own life, kind byte) header {
	h := header{kind: kind, stamp: own.stamp(now)}
	if l.heard() {
		h.flags |= flagHearsYou
		h.echo = l.last.stamp + h.stamp - own.stamp(l.heardAt)
	}
	if l.gauge.figure == 0 {
		h.flags |= flagMeasuring
	}
	l.sentAt = now
	return h
}

// hear takes a packet as a sign of life and a sample.
func (l *link) hear(now clock.Time, own life, h header) {
	l.credit, l.last, l.heardAt = patience+1, h, now
	if rtt := time.Duration(int32(own.stamp(now)-h.echo)) * time.Microsecond; l.works() && rtt.Abs() < maxRTT {
		l.gauge.observe(max(rtt, time.Microsecond))
	}
}

// start begins a packet to a neighbour.
func (r *Router) start(now clock.Time, to *node, kind byte) []byte {
	h := to.link.start(now, r.life, kind)
	h.digest = r.digest
	return h.append(r.packet[:0])
}

func (r *Router) probe(now clock.Time, to *node) {
	r.out.Transmit(to.name, r.start(now, to, kindProbe))
}

// hear takes a packet, and acts on any change in the link that it shows.
func (r *Router) hear(now, arrived clock.Time, from *node, h header) {
	l := &from.link
	raised := h.flags &^ l.last.flags
	changed := !l.heard() || raised != 0 || (l.works() && h.flags&flagHearsYou == 0)
	l.hear(arrived, r.life, h)
	if changed {
		r.startBurst(now, from)
	}
	if (l.rtt() == 0) != (r.self.row.rtt[from.index] == 0) {
		r.publishSoon(now)
	}
}

// Greet probes a neighbour at once. Call it when the way to that neighbour has just opened.
func (r *Router) Greet(now clock.Time, neighbour string) {
	if to := r.peerNamed(neighbour); to != nil {
		r.startBurst(now, to)
	}
}

func (r *Router) startBurst(now clock.Time, to *node) {
	r.probe(now, to)
	to.link.burst = burstProbes - 1
	r.burstAt = min(r.burstAt, now.Add(burstGap))
}

func (r *Router) continueBursts(now clock.Time) {
	r.burstAt = clock.Never
	for _, peer := range r.peers {
		if peer.link.burst > 0 {
			peer.link.burst--
			r.probe(now, peer)
		}
		if peer.link.burst > 0 {
			r.burstAt = now.Add(burstGap)
		}
	}
}

// probeIdleLinks skips links that carry other traffic, so a leader sends no probes at all.
func (r *Router) probeIdleLinks(now clock.Time) {
	for _, peer := range r.peers {
		if now.Sub(peer.link.sentAt) >= r.interval*3/4 {
			r.probe(now, peer)
		}
	}
}
