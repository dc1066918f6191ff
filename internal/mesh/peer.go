package mesh

import (
	"context"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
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

// peer is another member. All its sessions are with one process. Packets are accepted on any of
// them, and sent on the newest that the other end is known to hold. So the two need not agree on
// which is current, and a handshake that only one end finished does no harm.
type peer struct {
	name, addr string
	process    uint64
	sessions   []*session // oldest first
	current    *session
	heardAt    clock.Time // a packet or a handshake
	rival      rival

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

// install adds the session of a handshake with the given process of p.
func (m *Mesh) install(now clock.Time, p *peer, process uint64, s *session) refusal {
	if m.sessions[s.in.id] != nil {
		return refuseForNow
	}
	if process != p.process {
		// At the same address it is a restart. Elsewhere, the one that is here keeps the name.
		if !m.silent(now, p) && addrPort(p.sessions[len(p.sessions)-1].addr) != addrPort(s.addr) {
			return p.rival.appear(now)
		}
		m.dropSessions(p, func(*session) bool { return true })
		m.forgetRival(p)
		p.process = process
	}
	if len(p.sessions) == maxSessions {
		spare := p.leastUsedSession()
		m.dropSessions(p, func(s *session) bool { return s == spare })
	}
	s.peer, s.madeAt, s.usedAt = p, now, now
	m.sessions[s.in.id], p.sessions = s, append(p.sessions, s)
	p.heardAt = now
	if s.dialled { // the other end installed it before replying
		m.use(now, s)
	}
	return ""
}

// use notes proof that the other end holds s.
func (m *Mesh) use(now clock.Time, s *session) {
	p := s.peer
	s.usedAt, p.heardAt, p.failures = now, now, 0
	if p.trouble != nil {
		m.setTrouble(p, nil)
	}
	if p.rival.present && !p.rival.proven && now.Sub(p.rival.firstAt) > rivalProof {
		p.rival.proven = true
		m.troublesChanged()
	}
	if s != p.current && slices.Index(p.sessions, s) > slices.Index(p.sessions, p.current) {
		p.current = s
		m.router.Greet(now, p.name)
	}
}

func (m *Mesh) silent(now clock.Time, p *peer) bool {
	return len(p.sessions) == 0 || now.Sub(p.heardAt) > m.router.Patience()
}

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

func (m *Mesh) dropSessions(p *peer, unwanted func(*session) bool) {
	p.sessions = slices.DeleteFunc(p.sessions, func(s *session) bool {
		if !unwanted(s) {
			return false
		}
		delete(m.sessions, s.in.id)
		if s == p.current {
			p.current = nil
		}
		return true
	})
}

// tidy forgets spare keys and departed rivals. Age is counted up to the peer's last packet, since
// through a cut there is no telling which keys it will come back with.
func (m *Mesh) tidy(now clock.Time, p *peer) {
	m.dropSessions(p, func(s *session) bool {
		return s != p.current && p.heardAt.Sub(s.usedAt) > spareLife
	})
	if p.rival.present && now.Sub(p.rival.lastAt) > rivalMemory {
		m.forgetRival(p)
	}
}

func (m *Mesh) forgetRival(p *peer) {
	if p.rival.proven {
		m.troublesChanged()
	}
	p.rival = rival{}
}

func (r *rival) appear(now clock.Time) refusal {
	if !r.present {
		r.present, r.firstAt = true, now
	}
	r.lastAt = now
	if r.proven {
		return refuseDuplicate
	}
	return refuseForNow
}
