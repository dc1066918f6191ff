package guard

import (
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/job/cpu"
)

func TestPhasedAlarmIsPostponedOnlyOnCurrentKnowledge(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	alarms, err := newAlarms(cpu.Class{Allowed: []int{0}, Limit: cpu.Limit{Quota: time.Second, Period: time.Second, Processors: 1}})
	if err != nil {
		t.Fatal(err)
	}
	thread := &watcher{alarm: alarms[len(alarms)-1]}
	d, now := &watchdog{threads: []*watcher{thread}}, clock.Now()
	day := func(n int) clock.Time { return now.Add(time.Duration(n) * 24 * time.Hour) }
	expect := func(when string, days int, interrupted bool) {
		t.Helper()
		var timer unix.ItimerSpec
		if err := unix.TimerfdGettime(thread.alarm.timer, &timer); err != nil {
			t.Fatal(err)
		}
		rings := now.Add(time.Duration(timer.Value.Nano()))
		_, err := unix.Read(thread.alarm.interrupts, make([]byte, 8))
		if thread.wakeAt.get() != day(days) || rings > day(days) || rings < day(days-1) || (err == nil) != interrupted {
			t.Errorf("%s, it rings in %v; reading an interruption gave %v", when, rings.Sub(now), err)
		}
	}

	d.postpone(day(2), 0)
	expect("after a renewal", 2, false)
	d.postpone(day(1), 0)
	expect("after word of an older renewal", 2, false)
	d.review(day(1), true)
	expect("after a check began", 2, false)
	d.review(day(3), false)
	d.postpone(day(4), 0)
	expect("after word from before another term began", 2, false)
	d.postpone(day(4), 1)
	d.review(day(3), false)
	expect("after a shorter term began", 4, true)

	thread.wakeAt.Store(int64(day(3)))
	d.setAlarm(thread, day(5), 2)
	if _, err := unix.Read(thread.alarm.interrupts, make([]byte, 8)); err != nil {
		t.Errorf("the thread was not woken, though it had just set its own alarm earlier: %v", err)
	}
}
