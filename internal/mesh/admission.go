package mesh

import (
	"context"
	"encoding/binary"
	"net/netip"
	"slices"
	"sync"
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

// answerQuestion keeps half of the connections for members and operators, who need not ask.
func (s *socket) answerQuestion(d datagram) {
	if s.doorkeeper != nil && s.identity.acceptsKnock(d.data[1:]) && !s.raw.backlogged() {
		wait := s.doorkeeper.wait(len(s.gate.knownConns) < maxKnownConns/2, d.waited >= pressedWait)
		s.write(binary.BigEndian.AppendUint16([]byte{packetAdmission}, uint16(wait.Milliseconds())), d.from)
	}
}

// questions are those of a client that wait for an answer.
type questions struct{ sync.Map } // of *question

type question struct {
	targets []netip.AddrPort
	wait    chan time.Duration
}

func (all *questions) hear(d datagram) {
	for key := range all.Range {
		if q := key.(*question); len(d.data) == 1+2 && slices.Contains(q.targets, d.from) {
			select {
			case q.wait <- min(time.Duration(binary.BigEndian.Uint16(d.data[1:]))*time.Millisecond, maxAdmissionWait):
			default:
			}
		}
	}
}

// ask returns the first answer from any of the targets.
func (s *socket) ask(ctx context.Context, targets []netip.AddrPort) (wait time.Duration, answered bool) {
	q := &question{targets, make(chan time.Duration, 1)}
	s.questions.Store(q, nil)
	defer s.questions.Delete(q)
	for i := 0; i < asks && ctx.Err() == nil; i++ {
		for _, target := range targets {
			if !s.raw.backlogged() {
				s.write(append([]byte{packetQuestion}, s.identity.knocks[0]...), target)
			}
		}
		select {
		case wait := <-q.wait:
			return wait, true
		case <-time.After(askPatience << i):
		case <-ctx.Done():
		}
	}
	return 0, false
}

// admitted dials in spite of silence, to learn its cause: a member with another secret or protocol
// answers no question. But where the client has good keys, new ones would not help. A member that had
// lost its own would say so.
func (c *Client) admitted(ctx context.Context, targets []netip.AddrPort) bool {
	for !c.hasKeysForAll(targets) {
		if wait, _ := c.socket.ask(ctx, targets); wait == 0 || !clock.Sleep(ctx, wait) {
			return ctx.Err() == nil
		}
	}
	return false
}

func (c *Client) hasKeysForAll(targets []netip.AddrPort) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !slices.ContainsFunc(targets, func(target netip.AddrPort) bool {
		for _, p := range c.peers {
			if s := p.current; s != nil && s.addr == target && !p.forgotUs && !s.worn(c.now) {
				return false
			}
		}
		return true
	})
}

func (*Mesh) admitted(context.Context, []netip.AddrPort) bool { return true }
