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
	anyCPU = -1
	// spareProcs lets a watchdog's thread run Go code at once, while others are kept waiting in theirs.
	spareProcs = 4
)

// alarm wakes one thread straight from the kernel. Its timers fire at once on waking from a suspend.
type alarm struct {
	cpu               int
	timer, interrupts int
	// resumer is a timer that sends SIGCONT, so the deadline holds if the guard and its caller are both stopped.
	resumer int32
}

// newAlarms returns one alarm, or under a CPU limit one for each processor. A cgroup's quota is
// handed out to processors one by one, so a command can run on one while the guard waits on
// another. With a thread on each, wherever the command can run, the guard can.
func newAlarms() (alarms []*alarm, err error) {
	cpus := []int{anyCPU}
	var allowed unix.CPUSet
	if cpu.Stall() > 0 && unix.SchedGetaffinity(0, &allowed) == nil {
		cpus = nil
		for id := 0; len(cpus) < allowed.Count(); id++ {
			if allowed.IsSet(id) {
				cpus = append(cpus, id)
			}
		}
	}
	runtime.GOMAXPROCS(len(cpus) + spareProcs)
	for _, id := range cpus {
		a := &alarm{cpu: id}
		var timerErr, interruptsErr error
		a.timer, timerErr = unix.TimerfdCreate(unix.CLOCK_BOOTTIME, unix.TFD_CLOEXEC)
		a.interrupts, interruptsErr = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
		if err := errors.Join(timerErr, interruptsErr); err != nil {
			return nil, err
		}
		a.createResumer()
		alarms = append(alarms, a)
	}
	return alarms, nil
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
func (a *alarm) bind() {
	runtime.LockOSThread()
	if a.cpu != anyCPU {
		var only unix.CPUSet
		only.Set(a.cpu)
		_ = unix.SchedSetaffinity(0, &only) // the processor may have been taken away
	}
}

// sleep returns at until, or earlier.
func (a *alarm) sleep(until clock.Time) {
	var setting unix.ItimerSpec // zero turns a timer off
	if until != clock.Never {
		// A time daemon may slow the timers' clock by a tenth, so a long wait is set short and set again.
		left := until.Sub(clock.Now())
		if left > 50*time.Millisecond {
			left -= left / 8
		}
		setting.Value = unix.NsecToTimespec(max(int64(left), 1))
	}
	// An interruption is only an early return, and nothing else can fail on a timer that exists.
	_ = unix.TimerfdSettime(a.timer, 0, &setting, nil)
	_, _, _ = unix.Syscall6(unix.SYS_TIMER_SETTIME, uintptr(a.resumer), 0, uintptr(unsafe.Pointer(&setting)), 0, 0, 0)
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(a.timer), Events: unix.POLLIN}, {Fd: int32(a.interrupts), Events: unix.POLLIN}}, -1)
	_, _ = unix.Read(a.interrupts, make([]byte, 8))
}

func (a *alarm) interrupt() {
	_, _ = unix.Write(a.interrupts, binary.NativeEndian.AppendUint64(nil, 1)) // it fails only if one is pending
}
