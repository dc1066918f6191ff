package hosted

import (
	"cmp"
	"maps"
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
	nextAt clock.Time         // of the next announcement, or of the holder's next question
	asked  election.SessionID // whom the last question was about
	absent []election.SessionID
	// askedAt is when the holder first asked about each candidate, which may have joined just before.
	askedAt map[election.SessionID]clock.Time
}

func (p *presence) step(s *single) {
	t, m := s.table, s.m
	if !m.config.Confirms || !t.sound || t.session() == nil || t.leaving || !m.due(p.nextAt) {
		return
	}
	if s.holds() {
		p.askNext(t)
	} else {
		*p = presence{nextAt: m.now.Add(announceEvery)}
		m.sendHint(Announce, t.key, func(Result) {})
	}
	m.due(p.nextAt)
}

// askNext spreads the questions over the period, so that no renewal waits behind a crowd of them.
func (p *presence) askNext(t *tableRecord) {
	m, own := t.m, t.session().ID
	waiting := slices.DeleteFunc(t.contents.SessionIDs(), func(id election.SessionID) bool { return id == own })
	if p.nextAt = m.now.Add(announceEvery / time.Duration(max(1, len(waiting)))); len(waiting) == 0 {
		return
	}
	next, _ := slices.BinarySearch(waiting, p.asked+1)
	id := waiting[next%len(waiting)]
	p.asked = id
	p.absent = slices.DeleteFunc(p.absent, func(other election.SessionID) bool { return other == id || t.contents.Sessions[other] == nil })
	maps.DeleteFunc(p.askedAt, func(other election.SessionID, _ clock.Time) bool { return t.contents.Sessions[other] == nil })
	if p.askedAt == nil {
		p.askedAt = map[election.SessionID]clock.Time{}
	}
	askedAt := cmp.Or(p.askedAt[id], m.now)
	p.askedAt[id] = askedAt
	m.sendHint(Absence, t.contents.Sessions[id].Key, func(result Result) {
		if result.Err == nil && min(result.Silence, m.now.Sub(askedAt)) > absentAfter {
			p.absent = append(p.absent, id)
		}
	})
}

// sendHint asks for a call about the process that a session belongs to.
func (m *Machine) sendHint(call Call, key uint64, done func(Result)) {
	m.requests = append(m.requests, &Request{Call: call, Process: strconv.FormatUint(processOf(key), 16), Timeout: announceEvery, done: done})
}
