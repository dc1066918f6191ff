package hosted

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
)

const (
	// watchPatience is how long a watch may take to start, or to bring a change that is known of.
	watchPatience = 3 * time.Second
	// deniedPause is how long a watch that was refused for want of rights is left alone.
	deniedPause = 15 * time.Second
)

var errSilent = errors.New("the server does not answer")

// contact keeps a watch open, and knows how the node's dealings with the server are going.
type contact struct {
	m *Machine
	// The narrow watch runs whenever the wide one does not work, so that the default election needs
	// the rights to just its own record.
	narrow, wide watch

	heardAt    clock.Time
	err        error // of the latest request that was answered
	writeErr   error // of the latest write, which a read that works does not clear
	writeErrAt clock.Time
	complained bool
	// lapsed says that a lease of this node's has run out, with no word from the server since. A watch
	// can take longer than that to find that its connection is dead.
	lapsed bool
}

type watch struct {
	scope     engine.Scope
	request   *Request // nil while there is none
	live      bool     // it has brought its snapshot
	sentAfter uint64   // the machine's count of sightings when it was started
	startedAt clock.Time
	eventAt   clock.Time
	slowStart int // how many in a row were given up before their snapshot
	err       error
	worked    bool // it has been live at some time
}

// denied reports whether the node lacks the rights to the watch. A refusal of one that has worked counts as
// an outage, since Kubernetes' API server refuses everyone after a restart until it has read its roles.
func (w *watch) denied() bool { return !w.worked && errors.Is(w.err, engine.ErrDenied) }

func (c *contact) answered(call Call, err error) {
	switch {
	case call == Delete && err != nil: // it only tidies, so the right to it is optional
		return
	case err == nil || errors.Is(err, engine.ErrConflict):
		c.heardAt, c.lapsed, err = c.m.now, false, nil
	case errors.Is(err, context.DeadlineExceeded):
		return // later requests may have worked, and otherwise the silence shows
	}
	if c.err = err; call == Swap || call == Confirm {
		c.writeErr, c.writeErrAt = err, c.m.now
	}
}

func (c *contact) step() {
	m := c.m
	if m.named.needed() {
		c.keep(&c.wide)
	}
	if c.wide.live {
		c.stop(&c.narrow)
	} else {
		c.keep(&c.narrow)
	}
	if m.config.Confirms && (c.narrow.live || c.wide.live) {
		c.heardAt = m.now // these engines end a watch whose connection is silent
	}
	trouble := c.trouble()
	switch {
	case trouble != nil && !c.complained:
		m.config.Logger.Warn("cannot use the engine", "records", m.config.Info.Location, "cause", trouble)
	case trouble == nil && c.complained:
		m.config.Logger.Info("the engine works again")
	}
	c.complained = trouble != nil
}

// quiet is how long a watch on which holders renew by writing may show nothing.
func (c *contact) quiet() time.Duration {
	return max(watchPatience, 3*time.Duration(c.m.single.holder.lease.GetInterval()), c.m.single.table.Lease/3)
}

func (c *contact) connected() bool {
	return !c.lapsed && !c.m.due(c.heardAt.Add(c.quiet()+2*maxRetry))
}

// trouble returns what keeps this node from using the server, if anything does.
func (c *contact) trouble() error {
	if !c.connected() {
		return cmp.Or(c.err, c.narrow.err, errSilent)
	}
	if c.m.named.table.wanted() {
		return cmp.Or(c.refusal(), c.wide.err)
	}
	return c.refusal()
}

// refusal returns why writes fail. One that is still needed is tried again, so an old error is void.
func (c *contact) refusal() error {
	if c.writeErr == nil || c.m.due(c.writeErrAt.Add(2*maxRetry)) {
		return nil
	}
	return c.writeErr
}

// keep starts a watch, and replaces one that seems to hang on a dead connection.
func (c *contact) keep(w *watch) {
	m := c.m
	if w.request != nil && m.due(c.giveUpAt(w)) {
		if !w.live {
			w.slowStart++
		}
		c.stop(w)
	}
	pause := maxRetry
	if w.denied() {
		pause = deniedPause
	}
	if w.request != nil || !m.due(w.startedAt.Add(pause)) {
		return
	}
	request := &Request{Call: Watch, Scope: w.scope}
	request.done = func(result Result) {
		if w.request == request {
			// A server may end a watch that has worked, which says nothing until the next one fails.
			if !w.live {
				w.err = result.Err
			}
			w.request, w.live = nil, false
		}
	}
	w.request, w.sentAfter, w.startedAt = request, m.sightings, m.now
	m.requests = append(m.requests, request)
	m.due(c.giveUpAt(w))
}

func (c *contact) giveUpAt(w *watch) clock.Time {
	if !w.live {
		return w.startedAt.Add(watchPatience << min(w.slowStart/2, 2))
	}
	at := clock.Never
	if !c.m.config.Confirms {
		at = w.eventAt.Add(c.quiet())
	}
	for _, r := range c.m.records(w.scope) {
		if r.behindAt != clock.Never {
			at = min(at, r.behindAt.Add(watchPatience))
		}
	}
	return at
}

func (c *contact) stop(w *watch) {
	if w.request != nil {
		c.m.requests = append(c.m.requests, &Request{Call: StopWatch, Stops: w.request})
		w.request, w.live = nil, false
	}
}

// Watched takes in an update from the watch that a request started.
func (m *Machine) Watched(request *Request, update engine.Update) {
	c := &m.contact
	w := &c.narrow
	if request.Scope == engine.All {
		w = &c.wide
	}
	if w.request != request || w == &c.narrow && c.wide.live {
		return
	}
	w.live, w.worked, w.eventAt, w.slowStart, w.err = true, true, m.now, 0, nil
	c.heardAt, c.lapsed = m.now, false
	shown := map[string]bool{}
	for _, heard := range update.Records {
		shown[heard.Name] = true
		if r := m.record(heard); r != nil {
			follows := !update.Snapshot && r.watched == r.Revision
			m.watched(r, heard, follows || r.sighting <= w.sentAfter && (update.Snapshot || !r.known()))
		}
	}
	if !update.Snapshot {
		return
	}
	for _, r := range m.records(w.scope) {
		if !shown[r.Name] && !m.named.creating(r) {
			m.watched(r, engine.Record{Name: r.Name}, r.sighting <= w.sentAfter)
		}
	}
	if w == &c.wide {
		m.named.listed(w.sentAfter)
	}
}
