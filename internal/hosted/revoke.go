package hosted

import (
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/hosted/hostedpb"
)

// shareOut marks the sessions whose death this node should be the one to notice. The sessions form a
// ring in the order of their keys. Each minds the one after it, and past any that is suspect, the next.
// A node that has no session minds as if it came before them all.
func (n *named) shareOut() {
	start, _ := slices.BinarySearchFunc(n.ring, n.table.key, compareKey)
	minded := true
	n.alarmed = false
	for i := range n.ring {
		s := n.ring[(start+i)%len(n.ring)]
		if s.minded = minded; !minded || s == n.own || s.State != engine.Intact || s.ended() {
			continue
		}
		minded = s.lease.quiet || s.lease.lease.GetChallenged() || s.lease.silent(n.m, 0)
		n.alarmed = n.alarmed || minded
	}
}

// delay is how long this node leaves the ending of a session to the one that minds it.
func (n *named) delay(s *sessionRecord) time.Duration {
	if s.minded {
		return 0
	}
	return deference + time.Duration((s.key^n.m.process)%uint64(maxRetry))
}

// tend does what is due for a session other than this node's present one.
func (n *named) tend(s *sessionRecord) {
	t, m := n.table, n.m
	inTable := t.contents.SessionWithKey(s.key) != nil
	if s.State == engine.Missing && !inTable && (s.ended() || s.known() && m.due(s.lease.endsAt())) {
		delete(n.sessions, s.key)
		n.ring = slices.DeleteFunc(slices.Clone(n.ring), func(other *sessionRecord) bool { return other == s })
		return
	}
	if !s.known() {
		s.readAt = min(s.readAt, m.now.Add(watchDelay))
		return
	}
	switch {
	case s.ended():
	case t.key != 0 && (s.minded || n.alarmed), len(t.orders) > 0, m.everything && !s.lease.alive && !s.lease.quiet:
		s.lease.poll(m, s.record, silenceSlack)
	case s.minded:
		s.lease.poll(m, s.record, distantSlack) // while one session lives, it ends the dead
	}
	mine := processOf(s.key) == m.process
	if !t.active() && !mine || !m.due(s.writeAt) {
		return
	}
	switch {
	case s.body.GetEnded():
		if t.sound && !inTable && !s.deleted && (mine || m.due(s.seenAt.Add(n.delay(s)))) {
			s.deleted = true
			n.deleting++
			m.send(Delete, s.record, engine.Record{}, func(result Result) {
				n.deleting--
				if result.Err != nil && !errors.Is(result.Err, engine.ErrDenied) {
					s.deleted, s.writeAt = false, m.now.Add(maxRetry)
				}
			})
		}
	case s.retired && s.State == engine.Missing:
	case s.retired || s.lease.endsAt() != clock.Never && m.due(s.lease.endsAt().Add(n.delay(s))):
		n.replace(s, &hostedpb.Record{Ended: true}, engine.Record{})
	case s.lease.wantsChallenge():
		body := proto.CloneOf(s.body)
		body.Lease = challenged(body.Lease)
		n.replace(s, body, engine.Record{Holder: s.Holder, Lease: s.Lease})
	}
}

func (n *named) replace(s *sessionRecord, body *hostedpb.Record, next engine.Record) {
	m := n.m
	body.Serial, body.Writer = s.body.GetSerial()+1, m.process
	next.Data, s.writeAt = encodeRecord(body), m.now.Add(maxRetry)
	m.due(s.writeAt)
	m.send(Swap, s.record, next, nil)
}
