package mesh

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/meshpb"
	"github.com/caucus/caucus/internal/mesh/route"
)

const (
	// maxSessions has room for a dial from each end, the two before, and two unfinished ones.
	maxSessions = 6
	// spareLife is how long keys outlast their use, for the sake of late packets.
	spareLife = time.Minute
	// A process that is still heard this long after its rival appeared is no ghost of late packets.
	rivalProof = 400 * time.Millisecond
	// A rival that has not dialled for this long has gone.
	rivalMemory = 5 * time.Second
)

// peer is a member or a client. All its sessions are with one process. Packets are accepted on any
// of them, and sent on the newest that the other end is known to hold. So the two need not agree on
// which is current, and a handshake that only one end finished does no harm.
type peer struct {
	name     string
	process  uint64
	sessions []*session // oldest first
	current  *session
	heardAt  clock.Time // a packet or a handshake
	rival    rival
	direct   *route.Direct // nil between members

	addr     string           // as listed
	resolved []netip.AddrPort // what addr last stood for
	joinedAt netip.AddrPort   // the join address at which it answered this client
	forgotUs bool             // it says that it has no keys for this client

	dialling    bool
	abandonDial context.CancelFunc // the latest dial's, if any
	dialAt      clock.Time         // no sooner than this
	failures    int                // of dials, since it was last heard
	trouble     error
}

// rival is a second process that claims a peer's name while the first seems alive.
type rival struct {
	present         bool
	firstAt, lastAt clock.Time
	proven          bool
}

// install adds the session of a handshake with the given process of p, which may be nil.
func (e *endpoint) install(now clock.Time, p *peer, process uint64, s *session) refusal {
	if p == nil {
		return meshpb.Refusal_STRANGER
	}
	if e.sessions[s.in.id] != nil {
		return meshpb.Refusal_LATER
	}
	if process != p.process {
		// At the same address it is a restart. Elsewhere, the one that is here keeps the name.
		if !e.down(now, p) && p.sessions[len(p.sessions)-1].addr != s.addr {
			return p.rival.appear(now)
		}
		e.dropSessions(p, everySession)
		e.forgetRival(p)
		p.process = process
	}
	if len(p.sessions) == maxSessions {
		spare := p.leastUsedSession()
		e.dropSessions(p, func(s *session) bool { return s == spare })
	}
	s.peer, s.madeAt, s.usedAt = p, now, now
	e.sessions[s.in.id], p.sessions = s, append(p.sessions, s)
	p.heardAt = now
	if s.dialled { // the other end installed it before replying
		e.use(now, s)
	}
	return meshpb.Refusal_NONE
}

// use notes proof that the other end holds s.
func (e *endpoint) use(now clock.Time, s *session) {
	p := s.peer
	s.usedAt, p.heardAt, p.failures, p.forgotUs = now, now, 0, false
	if p.trouble != nil {
		e.setTrouble(p, nil)
	}
	if p.rival.present && !p.rival.proven && now.Sub(p.rival.firstAt) > rivalProof {
		p.rival.proven = true
		e.troublesChanged()
	}
	if s != p.current && slices.Index(p.sessions, s) > slices.Index(p.sessions, p.current) {
		p.current = s
		e.role.greet(now, p)
		e.linkChanged(p)
	}
}

func (e *endpoint) down(now clock.Time, p *peer) bool {
	return len(p.sessions) == 0 || e.role.silent(now, p)
}

// makeDirect prepares a peer at the other end of a link between a client and a member.
func (e *endpoint) makeDirect(p *peer, assembly int) {
	if p.direct == nil {
		p.direct = route.NewDirect(p.name, rand.Uint64(), assembly, directOutput{e, p})
	}
}

func everySession(*session) bool { return true }

// leastUsedSession is never the current one. A new one counts as used: were it dropped before its
// first packet came, crossing handshakes would undo each other for ever.
func (p *peer) leastUsedSession() (spare *session) {
	for _, s := range p.sessions {
		if s != p.current && (spare == nil || s.usedAt < spare.usedAt) {
			spare = s
		}
	}
	return spare
}

func (e *endpoint) dropSessions(p *peer, unwanted func(*session) bool) {
	p.sessions = slices.DeleteFunc(p.sessions, func(s *session) bool {
		if !unwanted(s) {
			return false
		}
		delete(e.sessions, s.in.id)
		if s == p.current {
			p.current = nil
			e.linkChanged(p)
		}
		return true
	})
}

// tidy forgets spent keys, spare keys and departed rivals. A spare's age is counted up to the peer's
// last packet, since through a cut there is no telling which keys it will come back with.
func (e *endpoint) tidy(now clock.Time, p *peer) {
	e.dropSessions(p, func(s *session) bool {
		return s.spent(now) || s != p.current && p.heardAt.Sub(s.usedAt) > spareLife
	})
	if p.direct != nil {
		p.direct.EndInterval(now)
	}
	if p.rival.present && now.Sub(p.rival.lastAt) > rivalMemory {
		e.forgetRival(p)
	}
}

func (e *endpoint) forgetRival(p *peer) {
	if p.rival.proven {
		e.troublesChanged()
	}
	p.rival = rival{}
}

func (r *rival) appear(now clock.Time) refusal {
	if !r.present {
		r.present, r.firstAt = true, now
	}
	r.lastAt = now
	if r.proven {
		return meshpb.Refusal_DUPLICATE
	}
	return meshpb.Refusal_LATER
}
