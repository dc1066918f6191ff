package hosted

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	"github.com/caucus/caucus/internal/hosted/hostedpb"
)

const (
	tableName     = "table"
	sessionPrefix = "session-"
)

// named keeps every election but the default one: their table, and a record for each session's lease.
//
// A session makes its record before it joins the table, and never makes it again. A record that says
// that its session has ended lets anyone take the session out of the table, and is then deleted.
type named struct {
	m     *Machine
	table *tableRecord
	wide  bool // the node has had a use for these records

	sessions map[uint64]*sessionRecord // by key
	ring     []*sessionRecord          // the same, in order; it is replaced and never changed
	alarmed  bool                      // a session that this node minds is suspect, and it may not have died alone
	own      *sessionRecord            // nil until the write that makes it has been sent
	steadyAt clock.Time                // when this node last came through an outage
	createAt clock.Time                // no record is made before this
	deleting int                       // deletions that await their answers

	// To lift a quarantine, a node must have listed the sessions since it first saw the epoch.
	epochSighting uint64
	listedAt      clock.Time // Never until then
}

// sessionRecord is one session's record, this node's or another's.
type sessionRecord struct {
	*record
	key     uint64
	lease   otherLease
	minded  bool       // it falls to this node to notice its death
	retired bool       // it was this node's, and its claims are over
	writeAt clock.Time // no write or deletion before this
	deleted bool       // deleting it has been asked for, or is not allowed
}

func (s *sessionRecord) ended() bool { return s.retired || s.body.GetEnded() }

func (n *named) needed() bool { return n.wide }

// session returns the state kept for a session's record, and starts keeping it if need be.
func (n *named) session(key uint64) *sessionRecord {
	if n.sessions[key] == nil {
		s := &sessionRecord{key: key}
		s.record = newRecord(fmt.Sprintf("%s%016x", sessionPrefix, key), func() { n.see(s) })
		at, _ := slices.BinarySearchFunc(n.ring, key, compareKey)
		n.sessions[key], n.ring = s, slices.Insert(slices.Clone(n.ring), at, s)
	}
	return n.sessions[key]
}

func sessionKey(name string) (key uint64, ok bool) {
	digits, ok := strings.CutPrefix(name, sessionPrefix)
	key, err := strconv.ParseUint(digits, 16, 64)
	return key, ok && err == nil && digits == fmt.Sprintf("%016x", key)
}

func compareKey(s *sessionRecord, key uint64) int { return cmp.Compare(s.key, key) }

// see acts on a new state of a session's record.
func (n *named) see(s *sessionRecord) {
	s.writeAt, s.deleted = 0, false
	lease := s.body.GetLease()
	switch {
	case s.body.GetEnded():
		s.retired = true
	case s.State != engine.Intact || lease == nil:
		// Its owner renews such a record only by writing it afresh, so no challenge is needed.
		length := max(time.Duration(s.lease.lease.GetLength()), s.Lease, n.table.quarantine())
		s.lease = otherLease{lease: &hostedpb.Lease{Length: int64(length)}, since: n.m.now}
	default:
		s.lease.see(n.m.now, lease)
	}
	if s == n.own {
		n.seeOwn()
	}
}

func (n *named) adopted(newEpoch bool) {
	if newEpoch {
		n.epochSighting, n.listedAt = n.m.sightings, clock.Never
	}
	for _, session := range n.table.contents.Sessions {
		if s := n.session(session.Key); !s.known() {
			s.readAt = min(s.readAt, n.m.now.Add(watchDelay))
		}
	}
}

// listed follows the snapshot of a watch that was started after the given sighting.
func (n *named) listed(sentAfter uint64) {
	if sentAfter >= n.epochSighting {
		n.listedAt = min(n.listedAt, n.m.now)
	}
}

// mayLift has more to do than wait, because a session can renew without seeing the table. One whose
// record was listed must say that it has seen this epoch, or be ended. One whose record was already
// gone is waited out from the listing, and one that came later can join only this epoch.
func (n *named) mayLift() bool {
	if n.listedAt == clock.Never || !n.m.due(n.listedAt.Add(time.Duration(n.table.trusted.Quarantine))) {
		return false
	}
	for _, s := range n.sessions {
		if !s.ended() && (s.State != engine.Intact || s.body.GetTableEpoch() != n.table.trusted.Epoch) {
			return false
		}
	}
	return true
}

func (n *named) mayJoin() bool  { return n.table.lease.held() }
func (n *named) mayBegin() bool { return true }
func (n *named) led() bool      { return n.table.sound && n.table.current() }

// plans gives the scheduler to the oldest session that is not silent. A node that cannot renew its
// own lease would take all the others for silent, so it does not plan.
func (n *named) plans() bool {
	t := n.table
	for _, id := range t.contents.SessionIDs() {
		if !n.silent(id) {
			return id == t.participant.Session() && !n.m.due(t.lease.renewAt().Add(maxRetry))
		}
	}
	return false
}

func (n *named) silent(id election.SessionID) bool {
	session := n.table.contents.Sessions[id]
	if session == nil || session.Key == n.table.key {
		return false
	}
	s := n.session(session.Key)
	return s.ended() || s.known() && s.lease.silent(n.m, n.steadyAt)
}

func (n *named) vouch(d *draft, id election.SessionID) bool {
	key := d.table().Sessions[id].Key
	return key == n.table.key || n.session(key).lease.alive && !n.silent(id)
}

func (n *named) amend(d *draft) {
	t := n.table
	if !t.active() {
		return
	}
	for _, id := range t.contents.SessionIDs() {
		session := d.table().Sessions[id]
		if session == nil || session.Key == t.key {
			continue
		}
		if s := n.session(session.Key); s.ended() && (d.changed || n.m.due(s.seenAt.Add(n.delay(s)))) {
			d.end(session, fellSilent(session))
		}
	}
}

func (n *named) step() {
	t, m := n.table, n.m
	if !n.wide {
		return
	}
	if w := &m.contact.wide; t.sound && t.trusted.Quarantine > 0 && t.active() && w.live && n.listedAt == clock.Never {
		m.contact.stop(w)
		w.startedAt = 0
	}
	n.shareOut()
	t.step()
	n.keepOwn()
	for _, s := range n.ring {
		if m.refresh(s.record); s != n.own {
			n.tend(s)
		}
	}
	t.participant.SetConnected(m.contact.connected() && n.led())
}
