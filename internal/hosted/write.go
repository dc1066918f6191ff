package hosted

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/hosted/hostedpb"
)

const (
	everything = math.MaxInt // as a size of a batch
	// The default record is rewritten at each renewal on some engines, so it keeps little history.
	defaultHistory = 64
	// envelope is room in a record for all that is not its table.
	envelope = 4 << 10
)

// draft is the next state of a table's record.
type draft struct {
	t       *tableRecord
	body    *hostedpb.Record
	copy    *election.Table // nil until a command changes the table
	changed bool
	renews  bool
}

func (t *tableRecord) newDraft() *draft {
	was := t.trusted
	return &draft{t: t, body: &hostedpb.Record{
		Epoch: was.Epoch, Serial: was.Serial + 1, Lease: was.Lease, Table: was.Table, Called: slices.Clone(was.Called),
		ParentEpoch: was.ParentEpoch, ParentSerial: was.ParentSerial, Quarantine: was.Quarantine,
	}}
}

// table returns the table as the draft has it so far. Change it only through apply.
func (d *draft) table() *election.Table {
	if d.copy == nil {
		return d.t.contents
	}
	return d.copy
}

func (d *draft) apply(command *pb.Command) {
	if d.copy == nil {
		d.copy, d.changed = mustDecode(d.t.contents.Encode()), true
		d.copy.LastToken = max(d.copy.LastToken, d.t.lastToken)
	}
	d.copy.Apply(d.copy.Index+1, &pb.Command{Stamp: d.t.m.wall.UnixMicro(), Kind: command.Kind})
}

// end takes a session out of the table. Its claims must be over, or it must have no lease.
func (d *draft) end(s *election.Session, reason *pb.Reason) {
	if d.body.Lease.GetKey() == s.Key {
		d.body.Lease = nil
	}
	d.body.Called = slices.DeleteFunc(d.body.Called, func(id uint64) bool { return id == uint64(s.ID) })
	d.apply(&pb.Command{Kind: &pb.Command_End{End: &pb.End{Session: uint64(s.ID), Reason: reason}}})
}

func fellSilent(s *election.Session) *pb.Reason {
	return &pb.Reason{Cause: pb.Cause_FAILOVER, Detail: election.Clip(s.Name + " fell silent")}
}

// writer paces a node's writes to a table. Tries on one revision do not wait for each other, since an
// earlier one may be stuck on a dead connection, and at most one can take effect.
type writer struct {
	writeAt   clock.Time
	trying    bool          // a write on the present revision has been sent
	conflicts int           // in a row
	latency   time.Duration // of the last write that was answered
}

// reset follows a new revision. Writers that collide wait for a random time, and so does the one that
// won, or a busy node would always be first. A node whose lease is at stake never waits.
func (w *writer) reset(t *tableRecord) {
	m := t.m
	if !w.trying {
		return
	}
	if w.conflicts++; t.body.GetWriter() == m.process {
		w.conflicts = 0
	}
	w.trying, w.writeAt = false, m.now
	if len(t.contents.Sessions) > 1 && (t != m.single.table || !t.lease.held()) {
		window := min(max(w.latency, time.Millisecond)<<min(w.conflicts+1, 4), maxRetry/2)
		w.writeAt = m.now.Add(time.Duration(m.random.Int64N(int64(window))))
	}
}

func (t *tableRecord) write() {
	m := t.m
	if !m.due(t.writeAt) {
		return
	}
	d := t.compose()
	if d == nil || !d.changed {
		return
	}
	next, err := d.record()
	retry := min(max(4*t.latency, 3*minRetry), maxRetry)
	if t == m.single.table || t.trying {
		retry = t.retry()
	}
	t.trying, t.writeAt = true, m.now.Add(retry)
	m.due(t.writeAt)
	if err != nil {
		m.contact.answered(Swap, err)
		return
	}
	sent := m.now
	m.send(Swap, t.record, next, func(result Result) {
		if result.Err == nil || errors.Is(result.Err, engine.ErrConflict) {
			t.latency = m.now.Sub(sent)
		}
	})
}

// compose gathers all that this node has to write, or returns nil.
func (t *tableRecord) compose() *draft {
	if !t.sound {
		return t.rebuild()
	}
	was := t.trusted
	d := t.newDraft()
	for _, past := range t.past {
		if s := d.table().SessionWithKey(past.key); s != nil {
			d.apply(&pb.Command{Kind: &pb.Command_Batch{Batch: past.last}})
			d.end(s, nil)
		}
	}
	if t.key != 0 && !t.leaving {
		t.addOwn(d)
		t.addPlans(d)
		if was.Quarantine > 0 && t.m.due(t.epochAt.Add(time.Duration(was.Quarantine))) && t.leases.mayLift() {
			d.body.Quarantine, d.changed = 0, true
		}
	}
	t.addOrders(d)
	t.leases.amend(d)
	return d
}

// addOwn opens the session, or applies its operations.
func (t *tableRecord) addOwn(d *draft) {
	switch p := t.participant; {
	case p.Session() != 0 && !p.Outbox.Empty():
		t.refuseExcess()
		d.apply(&pb.Command{Kind: &pb.Command_Batch{Batch: p.Outbox.Batch(p.Session(), everything)}})
	case p.Session() == 0 && t.wanted() && t.leases.mayJoin():
		t.open(d)
	}
}

func (t *tableRecord) open(d *draft) {
	config := t.m.config
	open := &pb.Open{Key: t.key, Name: config.Name, Advertise: config.Advertise, MaxLease: int64(t.maxLease), Profile: t.participant.Profile()}
	if err := d.table().CheckOpen(open); err != nil {
		t.refuseAll(err)
		return
	}
	d.apply(&pb.Command{Kind: &pb.Command_Open{Open: open}})
}

func (d *draft) record() (engine.Record, error) {
	t, body := d.t, d.body
	body.Writer = t.m.process
	if d.copy != nil {
		stored := d.copy.Encode()
		if t.Name == engine.Default {
			stored.History = stored.History[max(0, len(stored.History)-defaultHistory):]
		}
		var err error
		if body.Table, err = encodeTable(stored, t.m.config.Info.MaxData-envelope); err != nil {
			return engine.Record{}, err
		}
	}
	next := engine.Record{Data: encodeRecord(body), Renews: d.renews, Lease: time.Duration(max(body.Quarantine, body.Lease.GetLength()))}
	if s := d.table().SessionWithKey(body.Lease.GetKey()); s != nil {
		next.Holder = identity(s.Name, s.Key)
	} else if body.Quarantine > 0 {
		next.Holder = identity("vacant", body.Epoch)
	}
	return next, t.m.config.Info.CheckSize(t.Name, next.Data)
}

// identity is how other programs see a session.
func identity(name string, key uint64) string { return fmt.Sprintf("%s_%x", name, key) }
