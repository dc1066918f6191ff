package hosted

import (
	"errors"
	"time"

	"github.com/caucus/caucus/engine"
)

// Call names a method of [engine.Confirmer].
type Call uint8

// The calls. StopWatch ends the context of an earlier Watch.
const (
	Read Call = iota
	Swap
	Delete
	Confirm
	Silence
	Announce
	Absence
	Watch
	StopWatch
)

// Request is a call that a [Machine] wants made. Each but StopWatch gets one [Machine.Answer].
type Request struct {
	Call    Call
	Record  engine.Record // the one to read, replace, delete, confirm or ask about
	Next    engine.Record // of a Swap
	Process string        // of an Announce or an Absence
	Scope   engine.Scope  // of a Watch
	Stops   *Request      // of a StopWatch
	Timeout time.Duration // after which an answer is of no use; a Watch has none

	done func(Result)
}

// Result is what a call returned.
type Result struct {
	Record  engine.Record
	Silence time.Duration // or an absence
	Err     error
}

// send asks for a call on a record as it is now known. A record that comes back is taken in before
// done, which may be nil, is called.
func (m *Machine) send(call Call, r *record, next engine.Record, done func(Result)) {
	sentAfter := m.sightings
	request := &Request{Call: call, Record: r.Record, Next: next, Timeout: m.timing.slowest().length}
	request.done = func(result Result) {
		m.contact.answered(call, result.Err)
		switch {
		case errors.Is(result.Err, engine.ErrConflict) && r.sighting <= sentAfter:
			r.readAt = min(r.readAt, m.now.Add(r.readDelay))
		case result.Err == nil && (call == Read || call == Swap):
			m.hear(r, result.Record, r.sighting <= sentAfter)
		}
		if done != nil {
			done(result)
		}
	}
	m.requests = append(m.requests, request)
}
