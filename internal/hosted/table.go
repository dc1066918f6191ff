package hosted

import (
	"bytes"
	"slices"
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/hosted/hostedpb"
)

// leases is what differs between the two tables: where their sessions' leases are kept.
type leases interface {
	// adopted follows each change of the table's record that can be trusted.
	adopted(newEpoch bool)
	// mayJoin reports whether a session may be added to the table, and mayBegin whether it may begin terms.
	mayJoin() bool
	mayBegin() bool
	// mayLift reports whether no holder of an earlier epoch can be acting any more.
	mayLift() bool
	// led reports whether those who are first in the queues should be named as leaders.
	led() bool
	// plans reports whether this node runs the scheduler.
	plans() bool
	silent(election.SessionID) bool
	// vouch reports whether a session is known to be alive. If not, it may ask in the draft.
	vouch(*draft, election.SessionID) bool
	// amend adds to a write whatever the leases need.
	amend(*draft)
	// retired follows the end of this node's session.
	retired(key uint64)
}

// tableRecord is a record that holds a table, and this node's session in it.
type tableRecord struct {
	*record
	m           *Machine
	leases      leases
	participant *election.Participant
	maxLease    time.Duration

	// These are from the last state that could be trusted. Sound says whether that is the present one.
	trusted   *hostedpb.Record // nil if there has been none
	contents  *election.Table
	sound     bool
	epochAt   clock.Time    // when its epoch was first seen
	lostAt    clock.Time    // when the record was last seen to lose its state, or 0
	lastLease time.Duration // that any state has named
	lastToken uint64        // the highest in any state

	standing map[string]bool // by election
	key      uint64          // of the session that is open or being opened, or 0
	lease    ownLease
	leaving  bool      // the session renews no more, and ends once its terms have
	past     []retired // this node's earlier sessions, until they are out of the table

	writer
	planner
	orders []pendingOrder
}

// retired is a session whose claims are all over.
type retired struct {
	key  uint64
	last *pb.Batch // its operations that were not known to be applied
}

func newTableRecord(m *Machine, name string, leases leases, maxLease time.Duration) *tableRecord {
	t := &tableRecord{
		m: m, leases: leases, maxLease: maxLease, contents: election.NewTable(), standing: map[string]bool{},
		participant: election.NewParticipant(m.config.Listener, m.config.Profile, m.config.Grace, m.timing.stopTime),
	}
	t.record = newRecord(name, t.see)
	t.lease.pace = m.timing.pace(1)
	return t
}

// wanted reports whether the node should have a session in this table.
func (t *tableRecord) wanted() bool {
	return len(t.standing) > 0 && !t.m.closing && !t.participant.Profile().GetWitness()
}

// active reports whether the node takes part in ending dead sessions. Any other only reads.
func (t *tableRecord) active() bool { return t.key != 0 && !t.leaving || len(t.orders) > 0 }

func (t *tableRecord) session() *election.Session { return t.contents.SessionWithKey(t.key) }

// see acts on a new state of the record.
func (t *tableRecord) see() {
	t.writer.reset(t)
	if t.Lease > 0 {
		t.lastLease = t.Lease
	}
	t.lastToken = max(t.lastToken, t.Token)
	if contents := t.follows(); contents != nil {
		t.adopt(contents)
		return
	}
	t.sound = false
	t.participant.Freeze(t.m.now, true)
	if t.State == engine.Foreign {
		t.m.single.taken()
		return
	}
	if t.lostAt = t.m.now; t.trusted != nil {
		t.m.config.Logger.Warn("a record has lost its state; no term begins until that is waited out", "record", t.Name, "state", t.State)
	}
}

// follows returns the record's table, unless the record cannot be a later state of the trusted one.
func (t *tableRecord) follows() *election.Table {
	if t.State != engine.Intact || t.body == nil {
		return nil
	}
	if t.body.Epoch <= t.trusted.GetEpoch() && (!t.sound || t.body.Epoch < t.trusted.Epoch || t.body.Serial <= t.trusted.Serial) {
		return nil
	}
	if t.trusted != nil && bytes.Equal(t.body.Table, t.trusted.Table) {
		return t.contents
	}
	contents, err := decodeTable(t.body.Table)
	if err != nil || t.body.Epoch == t.trusted.GetEpoch() && contents.LastToken < t.contents.LastToken {
		return nil
	}
	return contents
}

func (t *tableRecord) adopt(contents *election.Table) {
	now, p := t.m.now, t.participant
	newEpoch, changed := !t.sound || t.body.Epoch != t.trusted.Epoch, contents != t.contents
	continues := !newEpoch || t.trusted != nil && t.body.ParentEpoch == t.trusted.Epoch && t.body.ParentSerial >= t.trusted.Serial
	t.trusted, t.contents, t.sound, t.lastToken = t.body, contents, true, max(t.lastToken, contents.LastToken)
	t.past = slices.DeleteFunc(t.past, func(r retired) bool { return contents.SessionWithKey(r.key) == nil })
	if newEpoch {
		t.epochAt = now
		if wait := time.Duration(t.trusted.Quarantine); wait > 0 && t.Name != engine.Default && t.wanted() {
			t.m.config.Logger.Info("named elections begin no term yet", "cause", quarantineReason(wait))
		}
	}
	switch s := t.session(); {
	case p.Session() == 0 && newEpoch:
		p.Forget()
	case p.Session() == 0:
	case !continues || s != nil && s.Serial < p.Outbox.Acked():
		t.leave("the engine lost writes that this node had seen")
	case s == nil:
		t.leave("another node found this one silent")
	}
	if s := t.session(); s != nil && p.Session() == 0 && !t.leaving {
		p.Open(s.ID, s.Profile)
		p.Extend(now, t.lease.until)
	}
	frozen := p.Session() == 0 || t.trusted.Quarantine > 0 || !t.leases.mayBegin()
	if frozen {
		p.Freeze(now, true)
	}
	if !t.leases.led() {
		p.SetConnected(false) // before it sees the queues, or it would announce a claim that may never be a term
	}
	if changed || newEpoch {
		t.planner.reset()
		t.observeAll()
	}
	t.leases.adopted(newEpoch)
	p.Freeze(now, frozen) // only now, or a term could begin on the queues as they were
}

// observeAll shows the participant its queues and the outcomes of its operations.
func (t *tableRecord) observeAll() {
	if t.leaving {
		return
	}
	p := t.participant
	names := p.Elections()
	for _, name := range names {
		t.observe(name)
	}
	if p.Session() != 0 && !p.Outbox.Empty() {
		through, outcomes := t.contents.Answer(p.Outbox.Batch(p.Session(), everything), everything)
		p.Outbox.Ack(t.m.now, through, outcomes)
	}
}

func (t *tableRecord) observe(name string) {
	if t.sound && !t.leaving {
		t.participant.Observe(t.m.now, wholeView(t.contents, name))
	}
}

func wholeView(table *election.Table, name string) *pb.View {
	var shards []int
	if e := table.Elections[name]; e != nil {
		for number := range e.Shards {
			shards = append(shards, number)
		}
	}
	return table.View(name, shards)
}

// leave tells the session's terms to stop, with what is left of the lease. Another session follows.
func (t *tableRecord) leave(why string) {
	if t.key == 0 || t.leaving {
		return
	}
	if t.leaving = true; t.lease.held() {
		t.m.config.Logger.Warn("this node's session is over", "cause", why)
	}
	t.participant.Wind(t.m.now, &pb.Reason{Cause: pb.Cause_FAILOVER, Detail: why})
}

// advance does what must precede any event: it ends a lease that has run out.
func (t *tableRecord) advance() {
	t.participant.Tick(t.m.now)
	if t.lease.held() && t.m.now >= t.lease.until {
		if !t.leaving {
			t.m.contact.lapsed = true
		}
		t.leave("the lease could not be renewed in time")
	}
}

// retire forgets a session that acts no more. The next write takes it out of the table.
func (t *tableRecord) retire() {
	p, key := t.participant, t.key
	t.past = append(t.past, retired{key, p.Outbox.Batch(p.Session(), everything)})
	t.key, t.leaving, t.lease = 0, false, ownLease{pace: t.m.timing.pace(1)}
	p.SetConnected(false)
	p.Close(t.m.now, nil)
	p.Forget()
	t.observeAll()
	t.leases.retired(key)
}

// current reports whether the table has no session that this node knows to be over.
func (t *tableRecord) current() bool {
	return !slices.ContainsFunc(t.past, func(r retired) bool { return t.contents.SessionWithKey(r.key) != nil })
}

func (t *tableRecord) step() {
	m := t.m
	if t.key != 0 && (t.leaving || m.closing) && !t.participant.Acting() {
		t.retire()
	}
	if t.key == 0 && t.wanted() {
		t.key = m.newKey()
	}
	if t.lease.held() && !t.leaving {
		m.due(t.lease.until)
	}
	t.orders = slices.DeleteFunc(t.orders, func(o pendingOrder) bool { return m.due(o.until) })
	t.trustOlder()
	m.refresh(t.record)
	t.plan()
	t.write()
	m.due(t.participant.Wake())
}

// trustOlder lets a node that only reads go on from an older record that nobody has rebuilt.
func (t *tableRecord) trustOlder() {
	if t.sound || t.key != 0 || t.State != engine.Intact || t.body == nil || !t.m.due(t.lostAt.Add(t.quarantine())) {
		return
	}
	if contents, err := decodeTable(t.body.Table); err == nil {
		t.adopt(contents)
	}
}
