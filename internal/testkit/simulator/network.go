package simulator

import (
	"time"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
)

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

	// Drop, if set, sees each message as it reaches its node, and loses those that it returns true for.
	Drop func(from string, to *Host, message *wire.Message) bool

	Packets int // sent so far
}

// Isolate cuts all of one host's links, and no others.
func (n *Network) Isolate(host *Host) {
	n.Cut = func(from, to *Host) bool { return from == host || to == host }
}

// Heal mends every link, and ends all loss and disorder.
func (n *Network) Heal() { *n = Network{Delay: n.Delay, Packets: n.Packets} }

// packet stands for what the mesh would carry. Sockets and encryption are not simulated.
type packet struct {
	kind     packetKind
	from, to *Host
	client   string // the ID of the client's process, if either end is a client
	data     []byte
}

type packetKind uint8

const (
	routed     packetKind = iota // between members' routers
	direct                       // a message between a client and a member
	dial                         // the first half of a handshake, with an introduction
	dialAnswer                   // the second
	crashProof
	question // of a standby
	answer
)

func (w *World) transmit(p packet) {
	from, to := p.from, p.to
	w.Packets++
	if to == nil || w.Cut != nil && w.Cut(from, to) || w.befalls("packet lost", w.Loss) {
		return
	}
	for again := true; again; again = w.befalls("packet duplicated", w.Duplication) {
		delay := w.delay(from, to)
		if w.Jitter > 0 {
			delay += time.Duration(float64(delay) * w.Jitter * (2*w.random.Float64() - 1))
		}
		if w.chance(w.Straggling) {
			delay += w.upTo(w.StraggleFor)
		}
		e := w.post(delay)
		buffer := e.data
		e.packet = p
		buffer = append(buffer, p.data...)
		e.data = buffer
	}
}

func (n *Network) delay(from, to *Host) time.Duration {
	const least = 10 * time.Microsecond
	if n.Delay == nil {
		return least
	}
	return least + n.Delay(from, to)
}
