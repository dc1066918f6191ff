package cpu

import "time"

const (
	// turnCost is how much processor time a cgroup may spend before a given thread of it has run.
	// Priority does not guarantee the first turn after a throttle, and a busy process that gets a turn
	// keeps it until the next tick, so a small quota has only one or two turns in a period.
	turnCost = 200 * time.Millisecond
	maxStall = 20 * time.Second
)

// Limit is the CPU limit of a cgroup: in each period, its processes together run for at most the quota.
// The zero value is no limit.
type Limit struct {
	Quota, Period time.Duration
	// Processors is how many the cgroup can run on.
	Processors int
	// Tick is how far each processor may overdraw the quota. Linux repays them in turn, so a thread
	// may have to wait for all the others.
	Tick time.Duration
	// Cgroup is the same for every process under the limit.
	Cgroup uint64
}

// Stall returns how long the limit on this process may keep a thread waiting, or 0 if there is none.
func Stall() time.Duration { return ownLimit().Stall() }

// Stall returns how long the limit may keep a thread waiting, in whole periods.
func (l Limit) Stall() time.Duration {
	if l.Quota == 0 {
		return 0
	}
	periods := int((max(turnCost, time.Duration(l.Processors)*l.Tick) + l.Quota - 1) / l.Quota)
	return min(time.Duration(periods)*l.Period, maxStall)
}

// Burst returns how long into each period a cgroup runs that keeps all its processors busy.
func (l Limit) Burst() time.Duration { return l.Quota / time.Duration(l.Processors) }
