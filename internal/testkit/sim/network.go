package sim

import "time"

// Network is the links among a world's hosts. Its fields may be changed at any time.
type Network struct {
	// Delay gives a link's one-way delay.
	Delay func(from, to *Host) time.Duration
	// Cut reports whether a link drops everything, in that direction.
	Cut func(from, to *Host) bool

	Loss, Duplication float64
	// Jitter varies each packet's delay by up to this share either way, which reorders packets.
	Jitter float64
	// Straggling is the share of packets that are held for up to StraggleFor more.
	Straggling  float64
	StraggleFor time.Duration

	Packets int // sent so far
}

// Isolate cuts all of one host's links, and no others.
func (n *Network) Isolate(host *Host) {
	n.Cut = func(from, to *Host) bool { return from == host || to == host }
}

// Heal mends every link, and ends all loss and disorder.
func (n *Network) Heal() { *n = Network{Delay: n.Delay, Packets: n.Packets} }

func (w *World) transmit(from, to *Host, packet []byte) {
	w.Packets++
	if to == nil || w.Cut != nil && w.Cut(from, to) || w.befalls("packet lost", w.Loss) {
		return
	}
	for again := true; again; again = w.befalls("packet duplicated", w.Duplication) {
		delay := 10 * time.Microsecond
		if w.Delay != nil {
			delay += w.Delay(from, to)
		}
		if w.Jitter > 0 {
			delay += time.Duration(float64(delay) * w.Jitter * (2*w.random.Float64() - 1))
		}
		if w.chance(w.Straggling) {
			delay += w.upTo(w.StraggleFor)
		}
		e := w.post(delay)
		e.from, e.to, e.packet = from, to, append(e.packet, packet...)
	}
}
