package mesh

import (
	"net/netip"
	"slices"

	"github.com/caucus/caucus/internal/clock"
)

// Addresses returns where the other members are, sorted: what their listed addresses last resolved
// to, and where their packets come from. The Changed callback follows a change.
func (e *endpoint) Addresses() []netip.AddrPort {
	e.mu.Lock()
	defer e.mu.Unlock()
	var addresses []netip.AddrPort
	for _, p := range e.peers {
		addresses = append(addresses, p.resolved...)
		if p.current != nil {
			addresses = append(addresses, p.current.addr)
		}
	}
	slices.SortFunc(addresses, netip.AddrPort.Compare)
	return slices.Compact(addresses)
}

// setPeers keeps the members that are named, at their addresses in addrs.
func (e *endpoint) setPeers(now clock.Time, names []string, addrs map[string]string) {
	for name, p := range e.peers {
		if !slices.Contains(names, name) {
			p.redialAt(clock.Never)
			e.dropSessions(p, everySession)
			delete(e.peers, name)
			e.troublesChanged()
		}
	}
	for _, name := range names {
		if e.peers[name] == nil {
			e.peers[name] = &peer{name: name}
		}
		if p := e.peers[name]; p.addr != addrs[name] {
			p.addr = addrs[name]
			e.setResolved(p, literal(p.addr))
			p.redialAt(now)
			e.tendAt = now
		}
	}
}

// literal returns addr if it needs no look-up.
func literal(addr string) []netip.AddrPort {
	if parsed, err := netip.ParseAddrPort(addr); err == nil {
		return []netip.AddrPort{unmap(parsed)}
	}
	return nil
}

func (e *endpoint) setResolved(p *peer, addresses []netip.AddrPort) {
	if !slices.Equal(p.resolved, addresses) {
		p.resolved = addresses
		e.changed.raise()
	}
}

// follow sends to where a session's newest packet came from, as after a NAT has picked a new port.
// The other end may be listening on another session than it sends on, so all on that path move.
func (e *endpoint) follow(s *session, to netip.AddrPort) {
	old := s.addr
	for _, other := range s.peer.sessions {
		if other.addr == old {
			other.addr = to
		}
	}
	e.linkChanged(s.peer)
}

// linkChanged tells of a new way to a member. Clients come and go with no word.
func (e *endpoint) linkChanged(p *peer) {
	if !IsClient(p.name) {
		e.changed.raise()
	}
}

// nextAddr prefers the join address at which the member answered, since its listed one may be for
// other members only. Once dials fail, the two take turns.
func (p *peer) nextAddr() string {
	if p.joinedAt.IsValid() && p.failures%2 == 0 {
		return p.joinedAt.String()
	}
	return p.addr
}

// redialAt forgets earlier failures, and gives up any dial that is under way.
func (p *peer) redialAt(t clock.Time) {
	p.dialAt, p.failures = t, 0
	if p.abandonDial != nil {
		p.abandonDial()
	}
}
