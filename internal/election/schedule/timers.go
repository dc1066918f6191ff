package schedule

import (
	"container/heap"

	"github.com/caucus/caucus/internal/clock"
)

// timers is a heap of the sets that wait for a time, the earliest first.
type timers []*set

func (t timers) Len() int           { return len(t) }
func (t timers) Less(i, j int) bool { return t[i].wake < t[j].wake }

func (t timers) Swap(i, j int) {
	t[i], t[j] = t[j], t[i]
	t[i].timer, t[j].timer = i+1, j+1
}

func (t *timers) Push(x any) {
	*t = append(*t, x.(*set))
	x.(*set).timer = len(*t)
}

func (t *timers) Pop() any {
	last := (*t)[len(*t)-1]
	(*t)[len(*t)-1], *t, last.timer = nil, (*t)[:len(*t)-1], 0
	return last
}

// wakeBy has a set looked at again no later than at.
func (t *timers) wakeBy(s *set, at clock.Time) {
	switch {
	case at == clock.Never:
	case s.timer == 0:
		s.wake = at
		heap.Push(t, s)
	case at < s.wake:
		s.wake = at
		heap.Fix(t, s.timer-1)
	}
}

func (t *timers) cancel(s *set) {
	if s.timer != 0 {
		heap.Remove(t, s.timer-1)
	}
}

// due removes and returns a set whose time has come, or returns nil.
func (t *timers) due(now clock.Time) *set {
	if t.next() > now {
		return nil
	}
	return heap.Pop(t).(*set)
}

func (t timers) next() clock.Time {
	if len(t) == 0 {
		return clock.Never
	}
	return t[0].wake
}
