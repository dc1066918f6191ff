package hosted

import (
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/hosted/hostedpb"
)

// seeOwn acts on a new state of this node's session record.
func (n *named) seeOwn() {
	t, s := n.table, n.own
	switch lease := s.body.GetLease(); {
	case s.ended():
		t.leave("another node found this one silent")
	case s.State == engine.Missing && t.lease.held():
		t.leave("the record of this node's lease was deleted")
	case s.State == engine.Intact && lease != nil:
		if t.lease.held() && n.m.now > t.lease.renewAt().Add(maxRetry) {
			n.steadyAt = n.m.now
		}
		t.credit(clock.Time(lease.Sent), time.Duration(lease.Length))
	}
}

// keepOwn makes this node's session record, and renews the lease in it.
func (n *named) keepOwn() {
	t, m, s := n.table, n.m, n.own
	if t.key == 0 || t.leaving {
		return
	}
	if needed := m.timing.pace(len(t.contents.Sessions)); needed.interval > t.lease.interval {
		t.lease.pace = needed // and never back, so that no promise is shortened
	}
	switch lease := s.leaseIfIntact(); {
	case s == nil && t.sound:
		n.create()
	case s == nil || !t.lease.held():
	case lease == nil || lease.Challenged || lease.Interval != int64(t.lease.interval) || t.sound && s.body.TableEpoch != t.trusted.Epoch:
		n.renew()
	case lease.Confirms:
		t.confirm(s.record)
	case m.due(t.lease.renewAt()):
		n.renew()
	}
}

func (s *sessionRecord) leaseIfIntact() *hostedpb.Lease {
	if s == nil || s.State != engine.Intact {
		return nil
	}
	return s.body.GetLease()
}

// create is tried once for each key. A second try could land after the record had been deleted, when
// the others take it to be gone for good.
func (n *named) create() {
	t, m := n.table, n.m
	if !m.due(n.createAt) {
		return
	}
	s := n.session(t.key)
	n.own, n.createAt, s.readDelay = s, m.now.Add(maxRetry), 0
	m.send(Swap, s.record, n.nextOwn(), func(Result) {
		if n.own == s && !t.lease.held() {
			t.leave("the record of this node's lease could not be made")
		}
	})
}

// creating reports whether r is this node's record, and the write that makes it has had no answer. A listing
// that lacks it says nothing then. Taken as news, it would outdate the answer, and the record would be abandoned.
func (n *named) creating(r *record) bool { return n.own != nil && n.own.record == r && !r.known() }

func (n *named) renew() {
	s, m := n.own, n.m
	if m.due(s.writeAt) {
		s.writeAt = m.now.Add(n.table.retry())
		m.due(s.writeAt)
		m.send(Swap, s.record, n.nextOwn(), nil)
	}
}

func (n *named) nextOwn() engine.Record {
	t, serial := n.table, n.own.body.GetSerial()+1
	body := &hostedpb.Record{Serial: serial, Writer: n.m.process, Lease: t.renewal(serial), TableEpoch: t.trusted.Epoch}
	return engine.Record{Data: encodeRecord(body), Holder: identity(n.m.config.Name, t.key), Lease: t.lease.length, Renews: true}
}

func (n *named) retired(uint64) {
	if n.own != nil {
		n.own.retired, n.own.writeAt, n.own = true, 0, nil
	}
}
