package mesh

import (
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/clock/alarm"
)

// schedule shares one alarm between the mesh and the layer above it.
type schedule struct {
	alarm   *alarm.Alarm // nil until Run
	armedAt clock.Time
	tendAt  clock.Time // when the mesh's own periodic work is due
	tickAt  clock.Time // when the Tick callback is
}

// WakeAt asks for one call of the Tick callback at t, in place of any earlier request.
// clock.Never asks for none.
func (e *endpoint) WakeAt(t clock.Time) { e.update(func(clock.Time) { e.tickAt = t }) }

func (e *endpoint) arm() {
	if next := min(e.tendAt, e.tickAt); e.alarm != nil && next != e.armedAt {
		e.armedAt = next
		e.alarm.Set(max(next, e.now).Sub(e.now))
	}
}

func (e *endpoint) poll() {
	var s *socket
	e.update(func(clock.Time) {
		if s = e.socket; s != nil {
			e.workers.Add(1)
		}
	})
	if s != nil {
		defer e.workers.Done()
		s.poll(e.receive)
	}
}

func (e *endpoint) ring() {
	var tick bool
	e.update(func(now clock.Time) {
		e.armedAt = clock.Never
		if tick = now >= e.tickAt; tick {
			e.tickAt = clock.Never
			e.workers.Add(1)
		}
		if now < e.tendAt {
			return
		}
		e.tendAt = clock.Never
		for _, p := range e.peers {
			e.tidy(now, p)
			e.dialIfNeeded(now, p)
		}
		e.role.tend(now)
	})
	if tick {
		defer e.workers.Done()
		e.onTick()
	}
}
