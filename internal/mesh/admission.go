package mesh

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/caucus/caucus/internal/clock"
)

// A handshake costs as much as fifty renewals. A crowd that dialled at once would make the renewals
// late, and late clients send more. So a client first asks a member, in one small packet, and is told
// to dial now or when to ask again. However large the crowd, its questions then come at a steady rate.
const (
	// admissionRate is how many clients a member hears, and at most lets in, each second.
	admissionRate  = 400
	admissionBurst = 32
	// A member is pressed while packets wait this long to be read. It then lets in fewer, but still
	// some, since a member on a busy host is always pressed.
	pressedWait          = 5 * time.Millisecond
	pressedAdmissionRate = 20
	// maxAdmissionWait has room for twice the limit of clients. It also bounds what a forged answer costs.
	maxAdmissionWait = 2 * MaxClients * time.Second / admissionRate

	// A question is repeated after this long, and then after twice as long.
	askPatience = 200 * time.Millisecond
	asks        = 3
	// A question and its answer both begin with their kind and the question's nonce.
	nonceEnd = 1 + 8
)

// doorkeeper is a member's side of admission. It is safe for concurrent use.
type doorkeeper struct{ admissions, pressedAdmissions, questions *rate.Limiter }

func newDoorkeeper() *doorkeeper {
	return &doorkeeper{
		admissions:        rate.NewLimiter(admissionRate, admissionBurst),
		pressedAdmissions: rate.NewLimiter(pressedAdmissionRate, admissionBurst),
		questions:         rate.NewLimiter(admissionRate, 1),
	}
}

// wait returns how long a client must wait before it asks again, or 0 if it may dial.
func (k *doorkeeper) wait(hasRoom, pressed bool) time.Duration {
	if hasRoom && (!pressed || k.pressedAdmissions.Allow()) && k.admissions.Allow() {
		return 0
	}
	place := k.questions.Reserve()
	if place.Delay() > maxAdmissionWait {
		place.Cancel()
	}
	return dialPause + place.Delay()
}

// answerQuestion keeps half of the connections for those who need not ask. Its answer is shorter than
// the question, and so amplifies nothing.
func (s *socket) answerQuestion(d datagram) {
	if s.doorkeeper == nil || len(d.data) < nonceEnd || !s.identity.acceptsKnock(d.data[nonceEnd:]) || s.raw.backlogged() {
		return
	}
	wait := s.doorkeeper.wait(len(s.gate.knownConns) < maxKnownConns/2, d.waited >= pressedWait)
	answer := append([]byte{packetAdmission}, d.data[1:nonceEnd]...)
	s.write(binary.BigEndian.AppendUint16(answer, uint16(wait.Milliseconds())), d.from)
}

// hearAdmission goes by the nonce, since a host with several addresses may answer from another.
func (s *socket) hearAdmission(packet []byte) {
	if len(packet) != nonceEnd+2 {
		return
	}
	if answers, asked := s.questions.Load(string(packet[1:nonceEnd])); asked {
		select {
		case answers.(chan time.Duration) <- time.Duration(binary.BigEndian.Uint16(packet[nonceEnd:])) * time.Millisecond:
		default:
		}
	}
}

// ask returns the wait that any of the targets first names, or 0 if none answers.
func (s *socket) ask(ctx context.Context, targets []netip.AddrPort) time.Duration {
	nonce, answers := binary.BigEndian.AppendUint64(nil, rand.Uint64()), make(chan time.Duration, 1)
	s.questions.Store(string(nonce), answers)
	defer s.questions.Delete(string(nonce))
	for i := 0; i < asks && ctx.Err() == nil; i++ {
		for _, target := range targets {
			if !s.raw.backlogged() {
				s.write(slices.Concat([]byte{packetQuestion}, nonce, s.identity.knocks[0]), target)
			}
		}
		select {
		case wait := <-answers:
			return min(wait, maxAdmissionWait)
		case <-time.After(askPatience << i):
		case <-ctx.Done():
		}
	}
	return 0
}

// approach lets a dial go ahead in spite of silence, to learn its cause: a member with another secret
// or protocol answers no question.
func (c *Client) approach(ctx context.Context, addr string, targets []netip.AddrPort) (done func(), _ error) {
	var hasKeys, first bool
	c.update(func(now clock.Time) {
		hasKeys = !slices.ContainsFunc(targets, func(t netip.AddrPort) bool { return !c.hasGoodKeys(now, t) })
		if first = !hasKeys && !slices.ContainsFunc(targets, func(t netip.AddrPort) bool { return c.approaching[t] }); first {
			for _, target := range targets {
				c.approaching[target] = true
			}
		}
	})
	switch {
	case hasKeys: // new ones would not help, and a member that had lost its own would say so
		clock.Sleep(ctx, dialSilence)
		return nil, silentError(addr)
	case !first: // one handshake is enough
		return nil, errLater
	}
	for ctx.Err() == nil && !c.urgent() {
		wait := c.socket.ask(ctx, targets)
		if wait == 0 {
			break
		}
		clock.Sleep(ctx, wait)
	}
	return func() {
		c.update(func(clock.Time) {
			for _, target := range targets {
				delete(c.approaching, target)
			}
		})
	}, nil
}

func (c *Client) hasGoodKeys(now clock.Time, target netip.AddrPort) bool {
	for _, p := range c.peers {
		if s := p.current; s != nil && s.addr == target && !p.forgotUs && !s.worn(now) {
			return true
		}
	}
	return false
}

func (*Mesh) approach(context.Context, string, []netip.AddrPort) (done func(), _ error) {
	return func() {}, nil
}
