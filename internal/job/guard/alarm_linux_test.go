package guard

import (
	"slices"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/job/cpu"
)

func TestSomeAlarmRingsWhileTheCgroupRuns(t *testing.T) {
	const ms = time.Millisecond
	for _, limit := range []cpu.Limit{
		{Quota: 10 * ms, Period: 100 * ms, Processors: 1},
		{Quota: 90 * ms, Period: 100 * ms, Processors: 1},
		{Quota: 7 * ms, Period: 250 * ms, Processors: 1},
		{Quota: 120 * ms, Period: 100 * ms, Processors: 2},
	} {
		alarms := phasedAlarms(limit)
		for refill := time.Duration(0); refill < limit.Period; refill += 3 * ms {
			for _, wait := range []time.Duration{-time.Hour, 0, 37 * ms, 2 * time.Second} {
				now, due := time.Hour+11*refill, max(wait, 0)
				if !slices.ContainsFunc(alarms, func(a *alarm) bool {
					slept := a.inPhase(now, wait)
					return slept >= due && slept <= due+limit.Period && (now+slept-refill)%limit.Period < limit.Burst()
				}) {
					t.Fatalf("under %+v, refilled %v into each period, no alarm ends a wait of %v while the cgroup runs", limit, refill, wait)
				}
			}
		}
	}
}
