package route

import (
	"cmp"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

// Direct is one end of the link between a client and a member. It splits and joins messages, and
// measures the round trip, as a Router does. It has no routes and no probes of its own, and relies
// on the layer below to drop repeated packets. It is not safe for concurrent use.
//
// After the header, a packet holds a piece and its fragment.
type Direct struct {
	out    Output
	other  string
	life   life
	serial uint64
	link   link
	inbox  inbox
	// askedAt is when the first message since the other end's last packet was sent.
	askedAt clock.Time
	packet  [MaxPacket]byte
}

// NewDirect returns this end of a link to other. The seed must be drawn afresh for each. Messages
// that are still in pieces may take up to assembly bytes.
func NewDirect(other string, seed uint64, assembly int, out Output) *Direct {
	return &Direct{out: out, other: other, life: life(mix(seed)), inbox: inbox{limit: assembly}, askedAt: clock.Never}
}

// Send sends up to MaxPayload bytes. They may be lost or overtaken.
func (d *Direct) Send(now clock.Time, payload []byte) {
	d.askedAt = min(d.askedAt, now)
	for p, fragment := range split(d.life, &d.serial, payload) {
		d.out.Transmit(d.other, append(p.append(d.start(now, kindMessage)), fragment...))
	}
}

// Greet sends an empty packet. Call it when the link has new keys, to show that this end holds them.
func (d *Direct) Greet(now clock.Time) {
	d.askedAt = clock.Never
	d.out.Transmit(d.other, d.start(now, kindProbe))
}

func (d *Direct) start(now clock.Time, kind byte) []byte {
	return d.link.start(now, d.life, kind).append(d.packet[:0])
}

// Receive takes a packet from the other end, which may have waited since it arrived.
func (d *Direct) Receive(now, arrived clock.Time, packet []byte) {
	in := decoder{rest: packet}
	h := in.header()
	if in.failed {
		return
	}
	d.askedAt = clock.Never
	d.link.hear(arrived, d.life, h)
	if p := in.piece(); h.kind == kindMessage && !in.failed {
		if payload, whole := d.inbox.assemble(now, p, in.rest); whole {
			d.out.Deliver(d.other, payload)
		}
	}
}

// EndInterval does the periodic work. Call it about once a second, or more often.
func (d *Direct) EndInterval(now clock.Time) {
	d.link.gauge.endInterval()
	d.inbox.expire(now)
}

// RoundTrip is the smoothed round trip, or the first sample until there are enough. It is 0 before that.
func (d *Direct) RoundTrip() time.Duration {
	return cmp.Or(d.link.gauge.figure, d.link.gauge.samples[0])
}

// Unanswered is how long the other end has sent nothing since it was sent a message.
func (d *Direct) Unanswered(now clock.Time) time.Duration { return now.Sub(min(d.askedAt, now)) }
