package mesh

import (
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

const (
	// maxSessions has room for the old keys, a dial from each end, and an unfinished handshake.
	maxSessions = 4
	// spareLife is how long keys outlast their use, for the sake of late packets.
	spareLife = time.Minute
	// A process that is still heard this long after its rival appeared is no ghost of late packets.
	rivalProof = 400 * time.Millisecond
	// A rival that has not dialled for this long has gone.
	rivalMemory = 5 * time.Second
)

// peer is another member. All its sessions are with one process. Packets are accepted on any of
// them, and sent on the newest confirmed one, so the two ends need not agree on which is current,
// and a handshake that only one end finished does no harm.
type peer struct {
	name, addr string
	process    uint64
	sessions   []*session // oldest first
	current    *session
	heardAt    clock.Time // a packet or a handshake
	rival      rival

	dialling bool
	dialAt   clock.Time // no sooner than this
	pause    time.Duration
	trouble  error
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
	s.peer, s.madeAt = p, now
	m.sessions[s.in.id], p.sessions = s, append(p.sessions, s)
	p.heardAt = now
	if s.confirmed {
		m.use(now, s)
	}
	return ""
}

// use notes proof that the other end holds s.
func (m *Mesh) use(now clock.Time, s *session) {
	p := s.peer
	s.confirmed, s.heardAt, p.heardAt, p.pause = true, now, now, 0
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

// leastUsedSession is never the current one. Unconfirmed ones go first, oldest first.
func (p *peer) leastUsedSession() (spare *session) {
	for _, s := range p.sessions {
		if s != p.current && (spare == nil || s.heardAt < spare.heardAt) {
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
		return s != p.current && p.heardAt.Sub(max(s.madeAt, s.heardAt)) > spareLife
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
