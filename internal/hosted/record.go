package hosted

import (
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/hosted/hostedpb"
)

// watchDelay is how long the watch gets to bring a change that is known of, before the record is read.
const watchDelay = 250 * time.Millisecond

// record is the latest state of one record that a node has seen.
//
// Revisions have no order, and answers and the watch overtake each other. So a state replaces the
// known one only if its serial says that it is later, or if the way it came proves that: it answers
// a request sent since the known one was seen, or it follows the known one in the watch. Only the
// second kind can show that a record was deleted or put back from a backup.
type record struct {
	engine.Record
	body     *hostedpb.Record // nil if the data is not Caucus's
	seenAt   clock.Time       // when this revision was first seen
	sighting uint64           // the machine's count at that time, or 0 if nothing is known yet
	changed  func()

	watched  engine.Revision // the last that the present watch has shown
	behindAt clock.Time      // since when the watch has had a change to bring, or Never

	readAt    clock.Time    // when to read it, because a change was missed, or Never
	readDelay time.Duration // from a conflict to that read
}

func newRecord(name string, changed func()) *record {
	return &record{
		Record: engine.Record{Name: name}, changed: changed,
		behindAt: clock.Never, readAt: clock.Never, readDelay: watchDelay,
	}
}

func (r *record) known() bool { return r.sighting > 0 }

// hear takes in a state, and reports whether it is now the known one. Fresh says that it is no older
// than the known one.
func (m *Machine) hear(r *record, heard engine.Record, fresh bool) bool {
	if r.known() && heard.Revision == r.Revision && heard.State == r.State {
		if fresh {
			r.readAt = clock.Never
		}
		return true
	}
	body := decodeRecord(heard.Data)
	later := heard.State == engine.Intact && r.State == engine.Intact && body != nil && r.body != nil &&
		body.Epoch == r.body.Epoch && body.Serial > r.body.Serial
	if !fresh && !later {
		return false
	}
	m.sightings++
	r.Record, r.body, r.seenAt, r.sighting, r.readAt = heard, body, m.now, m.sightings, clock.Never
	if r.watched != r.Revision {
		r.behindAt = min(r.behindAt, m.now)
	}
	r.changed()
	return true
}

// watched takes in a state from the watch.
func (m *Machine) watched(r *record, heard engine.Record, fresh bool) {
	r.watched, r.behindAt = heard.Revision, clock.Never
	if !m.hear(r, heard, fresh) {
		r.behindAt, r.readAt = m.now, min(r.readAt, m.now.Add(watchDelay))
	}
}

// refresh reads a record that may have changed unseen, until an answer comes.
func (m *Machine) refresh(r *record) {
	if r.readAt != clock.Never && m.due(r.readAt) {
		r.readAt = m.now.Add(maxRetry)
		m.due(r.readAt)
		m.send(Read, r, engine.Record{}, nil)
	}
}
