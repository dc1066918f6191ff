package guard

import (
	"encoding/binary"
	"errors"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/job/cpu"
)

const (
	// spareProcs lets a watchdog's thread run Go code at once, while others are kept waiting in theirs.
	spareProcs = 4
	// Each phase costs a thread. They need be no closer than minPhaseGap, since Linux hands a
	// processor its quota 5 ms at a time.
	minPhaseGap = 4 * time.Millisecond
	maxPhases   = 64
)

// alarm wakes one thread straight from the kernel. Its timers fire at once on waking from a suspend.
type alarm struct {
	processors []int // where its thread may run; nil is anywhere
	// If period is not 0, it rings only at phase into each period.
	period, phase time.Duration
	// ahead makes it ring well before those with a phase, so that its thread can postpone them.
	ahead             bool
	timer, interrupts int
	// resumer is a timer that sends SIGCONT, so the deadline holds if the guard and its caller are both stopped.
	resumer int32
}

// newAlarms returns one alarm, or under a CPU limit one for each processor. A cgroup's quota is
// handed out to processors one by one, so a command can run on one while the guard waits on
// another. With a thread on each, wherever the command can run, the guard can.
func newAlarms(class cpu.Class) (alarms []*alarm, err error) {
	for _, id := range class.Allowed {
		alarms = append(alarms, &alarm{processors: []int{id}, ahead: true})
	}
	if alarms == nil {
		alarms = []*alarm{{}}
	} else {
		alarms = append(alarms, phasedAlarms(class.Limit)...)
	}
	runtime.GOMAXPROCS(len(alarms) + spareProcs)
	for _, a := range alarms {
		var timerErr, interruptsErr error
		a.timer, timerErr = unix.TimerfdCreate(unix.CLOCK_BOOTTIME, unix.TFD_CLOEXEC)
		a.interrupts, interruptsErr = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
		if err := errors.Join(timerErr, interruptsErr); err != nil {
			return nil, err
		}
		a.createResumer()
	}
	return alarms, nil
}

// phasedAlarms are for when busy processes share all of the guard's processors. Even a reserved one is
// shared if a command sets its own affinity, or the cpuset changes.
//
// A thread that wakes while the cgroup is throttled waits behind every busy process, but one that wakes
// while it runs goes ahead of them. It runs in the same part of each period, so of alarms that are
// spread evenly over the period, one always rings in that part.
func phasedAlarms(limit cpu.Limit) (alarms []*alarm) {
	count := int(min(2*limit.Period/limit.Burst(), limit.Period/minPhaseGap, maxPhases))
	for i := range count {
		alarms = append(alarms, &alarm{period: limit.Period, phase: limit.Period * time.Duration(i) / time.Duration(count)})
	}
	return alarms
}

func (a *alarm) createResumer() {
	event := struct { // struct sigevent, in which the zero notify means SIGEV_SIGNAL
		_              uintptr
		signal, notify int32
		_              [56]byte
	}{signal: int32(unix.SIGCONT)}
	if _, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_BOOTTIME, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&a.resumer))); errno != 0 {
		a.resumer = -1 // a sandbox may forbid it, and the guard works without
	}
}

// bind gives the calling goroutine a thread of its own, on the alarm's processor.
func (a *alarm) bind() { cpu.BindThread(a.processors...) }

func (a *alarm) phased() bool { return a.period != 0 }

// sleep returns at until, or earlier. An alarm with a phase may be late by up to its period.
func (a *alarm) sleep(until clock.Time) {
	a.set(until)
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(a.timer), Events: unix.POLLIN}, {Fd: int32(a.interrupts), Events: unix.POLLIN}}, -1)
	_, _ = unix.Read(a.interrupts, make([]byte, 8))
}

// set changes when a sleep ends. Any thread may call it.
func (a *alarm) set(until clock.Time) {
	var setting unix.ItimerSpec // zero turns a timer off
	if until != clock.Never {
		// The setting is absolute, so it is no later if this thread is throttled before it is made.
		var boot unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &boot)
		// A time daemon may slow the timers' clock by a tenth, so a long wait is set short and set again.
		left := until.Sub(clock.Now())
		if left > 50*time.Millisecond {
			if left -= left / 8; a.ahead {
				left -= left / 8
			}
		}
		if a.phased() {
			var now unix.Timespec
			_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // the limit's periods follow this clock
			left = a.inPhase(time.Duration(now.Nano()), left)
		}
		setting.Value = unix.NsecToTimespec(boot.Nano() + max(int64(left), 1))
	}
	// An interruption is only an early return, and nothing else can fail on a timer that exists.
	_ = unix.TimerfdSettime(a.timer, unix.TFD_TIMER_ABSTIME, &setting, nil)
	_, _, _ = unix.Syscall6(unix.SYS_TIMER_SETTIME, uintptr(a.resumer), unix.TIMER_ABSTIME, uintptr(unsafe.Pointer(&setting)), 0, 0, 0)
}

// inPhase lengthens a wait until it ends at the alarm's phase.
func (a *alarm) inPhase(now, wait time.Duration) time.Duration {
	wait = max(wait, 0)
	return wait + a.period - (now+wait+a.period-a.phase)%a.period
}

func (a *alarm) interrupt() {
	_, _ = unix.Write(a.interrupts, binary.NativeEndian.AppendUint64(nil, 1)) // it fails only if one is pending
}
