package hosted

import (
	"slices"
	"strconv"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
)

const (
	announceEvery = 15 * time.Second
	// absentAfter allows for one announcement to be lost.
	absentAfter = announceEvery * 5 / 2
)

// presence tells the holder which waiting candidates to call, on an engine where an idle election must
// write nothing. Each of them announces itself now and then, and the holder asks who has stopped.
type presence struct {
	nextAt clock.Time // of the next announcement, or of the holder's next questions
	absent []election.SessionID
	// askedAt is when the holder first asked about each candidate, which may have joined just before.
	askedAt map[election.SessionID]clock.Time
}

func (p *presence) step(s *single) {
	t, m := s.table, s.m
	if !m.config.Confirms || !t.sound || t.session() == nil || t.leaving || !m.due(p.nextAt) {
		return
	}
	before := p.askedAt
	*p = presence{nextAt: m.now.Add(announceEvery), askedAt: map[election.SessionID]clock.Time{}}
	m.due(p.nextAt)
	if !s.holds() {
		m.sendHint(Announce, t.key, func(Result) {})
		return
	}
	for _, id := range slices.DeleteFunc(t.contents.SessionIDs(), func(id election.SessionID) bool { return id == t.session().ID }) {
		askedAt, asked := before[id]
		if !asked {
			askedAt = m.now
		}
		p.askedAt[id] = askedAt
		m.sendHint(Absence, t.contents.Sessions[id].Key, func(result Result) {
			if result.Err == nil && min(result.Silence, m.now.Sub(askedAt)) > absentAfter {
				p.absent = append(p.absent, id)
			}
		})
	}
}

// sendHint asks for a call about the process that a session belongs to.
func (m *Machine) sendHint(call Call, key uint64, done func(Result)) {
	m.requests = append(m.requests, &Request{Call: call, Process: strconv.FormatUint(processOf(key), 16), Timeout: announceEvery, done: done})
}
