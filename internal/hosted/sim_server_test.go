package hosted_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/hosted"
)

// server keeps no more than the promises of [engine.Store]: calls are lost, land long after their
// callers gave up and overtake each other, and a watch skips states or hangs.
type server struct {
	w         *world
	confirms  bool
	maxData   int
	records   map[string]engine.Record
	confirmed map[string]time.Duration
	watches   []*watch
	downUntil time.Duration

	narrowRights bool          // only the default record may be used
	damaged      bool          // it has lost writes, so checkpoints may go back
	foreignUntil time.Duration // another program acts on the default election until then
	revisions    int
	requests     int
	largest      int
}

type watch struct {
	p       *process
	request *hosted.Request
	lastAt  time.Duration // when the latest update arrives, since they keep their order
	hung    bool
}

func newServer(w *world, confirms bool) *server {
	return &server{w: w, confirms: confirms, maxData: 180 << 10, records: map[string]engine.Record{}, confirmed: map[string]time.Duration{}}
}

func (s *server) reachable(p *process) bool { return s.w.now >= max(s.downUntil, p.cutUntil) }

// carry takes a message between a process and the server, or loses it.
func (s *server) carry(p *process, arrive func()) {
	w := s.w
	delay := w.upTo(w.latency)
	if w.chance(w.mishaps) {
		delay = w.upTo(2 * w.rideOut)
	}
	if s.reachable(p) && !w.chance(w.mishaps) {
		w.after(delay, arrive)
	}
}

func (s *server) call(p *process, request *hosted.Request) {
	if request.Call == hosted.StopWatch {
		s.watches = slices.DeleteFunc(s.watches, func(w *watch) bool { return w.request == request.Stops })
		return
	}
	s.requests++
	answered := false
	answer := func(result hosted.Result) {
		if !answered {
			answered = true
			p.event(func() { p.machine.Answer(request, result) })
		}
	}
	if request.Call == hosted.Watch {
		s.watch(p, request, answer)
		return
	}
	s.w.after(request.Timeout, func() { answer(hosted.Result{Err: context.DeadlineExceeded}) })
	s.carry(p, func() {
		if s.w.now >= s.downUntil {
			result := s.serve(p, request)
			s.carry(p, func() { answer(result) })
		}
	})
}

var errDenied = engine.Denied(errors.New("the role lacks the right to list"))

func (s *server) serve(p *process, request *hosted.Request) hosted.Result {
	name := request.Record.Name
	switch {
	case request.Call == hosted.Announce:
		s.confirmed[request.Process] = s.w.now
		return hosted.Result{}
	case request.Call == hosted.Absence:
		return hosted.Result{Silence: s.silence(p, request.Process)}
	case s.narrowRights && name != engine.Default:
		return hosted.Result{Err: errDenied}
	case request.Call == hosted.Read:
		return hosted.Result{Record: s.get(name)}
	case request.Call == hosted.Silence:
		return hosted.Result{Silence: s.silence(p, name)}
	case s.records[name].Revision != request.Record.Revision:
		return hosted.Result{Err: engine.ErrConflict}
	case request.Call == hosted.Confirm:
		s.confirmed[name] = s.w.now
	case request.Call == hosted.Delete:
		s.put(engine.Record{Name: name})
	default:
		next := request.Next
		s.largest = max(s.largest, len(next.Data))
		s.put(engine.Record{Name: name, State: engine.Intact, Data: next.Data, Holder: next.Holder, Lease: next.Lease})
	}
	return hosted.Result{Record: s.get(name)}
}

// silence is the worst of the real hints: it counts from when the process first saw the last
// confirmation, as PostgreSQL's does, and is rounded down, as etcd's is.
func (s *server) silence(p *process, name string) time.Duration {
	if seen, ok := p.confirmationSeen[name]; !ok || seen < s.confirmed[name] {
		p.confirmationSeen[name] = s.w.now
	}
	return (s.w.now - p.confirmationSeen[name]).Truncate(time.Second)
}

func (s *server) get(name string) engine.Record {
	record := s.records[name]
	record.Name = name
	return record
}

func (s *server) names() []string { return slices.Sorted(maps.Keys(s.records)) }

// put stores a record under a new revision, or deletes it.
func (s *server) put(record engine.Record) {
	if s.revisions++; record.State == engine.Missing {
		delete(s.records, record.Name)
	} else {
		record.Revision = engine.Revision(strconv.Itoa(s.revisions))
		s.records[record.Name] = record
	}
	for _, w := range s.watches {
		if w.request.Scope.Includes(record.Name) {
			s.deliver(w, engine.Update{Records: []engine.Record{record}})
		}
	}
}

func (s *server) watch(p *process, request *hosted.Request, end func(hosted.Result)) {
	w := &watch{p: p, request: request, hung: true}
	s.watches = append(s.watches, w)
	s.carry(p, func() {
		if s.narrowRights && request.Scope == engine.All {
			s.watches = slices.DeleteFunc(s.watches, func(other *watch) bool { return other == w })
			end(hosted.Result{Err: errDenied})
			return
		}
		snapshot := engine.Update{Snapshot: true}
		for _, name := range s.names() {
			if request.Scope.Includes(name) {
				snapshot.Records = append(snapshot.Records, s.records[name])
			}
		}
		w.hung = false
		s.deliver(w, snapshot)
	})
	// An engine that confirms ends a watch whose connection is dead.
	var check func()
	check = func() {
		if w.hung = w.hung || !s.reachable(p); w.hung {
			s.watches = slices.DeleteFunc(s.watches, func(other *watch) bool { return other == w })
			end(hosted.Result{Err: errors.New("the connection is silent")})
		} else if slices.Contains(s.watches, w) {
			s.w.after(4*time.Second, check)
		}
	}
	if s.confirms {
		s.w.after(4*time.Second, check)
	}
}

func (s *server) deliver(w *watch, update engine.Update) {
	if w.hung = w.hung || !s.reachable(w.p) || s.w.now < w.p.blindUntil || s.w.chance(s.w.mishaps/4); w.hung {
		return
	}
	w.lastAt = max(w.lastAt, s.w.now+s.w.upTo(s.w.latency))
	s.w.after(w.lastAt-s.w.now, func() { w.p.event(func() { w.p.machine.Watched(w.request, update) }) })
}

func (s *server) watchesOf(p *process) (count int) {
	for _, w := range s.watches {
		if w.p == p {
			count++
		}
	}
	return count
}

// restore puts back a copy of the records, as they were or as suspect, and breaks every watch.
func (s *server) restore(backup map[string]engine.Record, suspect bool) {
	for _, w := range s.watches {
		w.hung = true
	}
	s.records, s.damaged = maps.Clone(backup), true
	for _, name := range s.names() {
		if record := s.records[name]; suspect && record.State != engine.Foreign {
			record.State = engine.Suspect
			s.put(record)
		}
	}
}
