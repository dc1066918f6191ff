package hosted

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/hosted/hostedpb"
)

// minds reports whether it falls to this node to notice a session's death. The sessions form a ring in
// the order of their keys. Each minds the one after it, and past any that is silent, the next as well.
func (n *named) minds(s *sessionRecord) bool {
	own := n.table.key
	if own == 0 {
		return true
	}
	for _, other := range n.sessions {
		between := other.key != own && other.key-own < s.key-own
		if between && other.State == engine.Intact && !other.ended() && !other.lease.silent(n.m, 0) {
			return false
		}
	}
	return true
}

// delay is how long this node leaves the ending of a session to the one that minds it.
func (n *named) delay(s *sessionRecord) time.Duration {
	if n.minds(s) {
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
		return
	}
	if !s.known() {
		s.readAt = min(s.readAt, m.now.Add(watchDelay))
		return
	}
	// A node that stands for nothing looks at each session until it knows, and then only rarely.
	switch {
	case s.ended():
	case t.key != 0 && n.minds(s) || len(t.orders) > 0 || m.everything && !s.lease.alive:
		s.lease.poll(m, s.record, silenceSlack)
	case t.key == 0 && s == n.firstLive():
		s.lease.poll(m, s.record, distantSlack)
	}
	mine := processOf(s.key) == m.process
	if !(t.active() || mine) || !m.due(s.writeAt) {
		return
	}
	switch {
	case s.body.GetEnded():
		if t.sound && !inTable && !s.deleted && (mine || m.due(s.seenAt.Add(n.delay(s)))) {
			s.deleted = true
			n.deleting++
			m.send(Delete, s.record, engine.Record{}, func(Result) { n.deleting-- })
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

// firstLive returns the first session that is not known to be silent. While one lives, it ends the dead.
func (n *named) firstLive() *sessionRecord {
	for _, s := range n.inOrder() {
		if !s.ended() && !s.lease.quiet {
			return s
		}
	}
	return nil
}

func (n *named) replace(s *sessionRecord, body *hostedpb.Record, next engine.Record) {
	m := n.m
	body.Serial, body.Writer = s.body.GetSerial()+1, m.process
	next.Data, s.writeAt = encodeRecord(body), m.now.Add(maxRetry)
	m.due(s.writeAt)
	m.send(Swap, s.record, next, nil)
}
