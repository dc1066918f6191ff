package tree

import (
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxTripwires bounds the descriptors that one tree costs. What is beyond it is found by searching.
const maxTripwires = 256

// tripwire has the kernel kill a process, or a process group, when this process dies or writes to it.
//
// It is a pipe whose two ends both ask for SIGKILL in place of SIGIO. Whichever end is closed first,
// the other sends it. Unlike a signal sent by number, it cannot reach a later process with the same ID.
type tripwire [2]*os.File

func newTripwire(target int) (wire tripwire, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return wire, err
	}
	for i, end := range ends {
		wire[i] = os.NewFile(uintptr(end), "tripwire")
		for _, setting := range [][2]int{{unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETOWN, target}, {unix.F_SETFL, unix.O_ASYNC | unix.O_NONBLOCK}} {
			if err == nil {
				_, err = unix.FcntlInt(uintptr(end), setting[0], setting[1])
			}
		}
	}
	if err != nil {
		wire.close()
	}
	return wire, err
}

// trip avoids File.Write, whose lock a throttled thread could hold against all the others.
func (w tripwire) trip() {
	if end, err := w[1].SyscallConn(); err == nil {
		_ = end.Control(func(fd uintptr) { _, _ = unix.Write(int(fd), []byte{0}) }) // it is closed only if its target has gone
	}
}

func (w tripwire) close() {
	for _, end := range w {
		_, _ = unix.FcntlInt(end.Fd(), unix.F_SETOWN, 0) // closing would trip it
	}
	_, _ = w[0].Close(), w[1].Close()
}

// tripwires covers a tree, with one for each target.
type tripwires struct {
	mu       sync.Mutex
	byTarget map[int]tripwire
	closed   bool
	all      atomic.Pointer[[]tripwire] // so that trip takes no lock
}

func (t *tripwires) trip() {
	if all := t.all.Load(); all != nil {
		for _, wire := range *all {
			wire.trip()
		}
	}
}

// add covers the targets, and drops those that have gone.
func (t *tripwires) add(targets ...int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return
	}
	if t.byTarget == nil {
		t.byTarget = map[int]tripwire{}
	}
	for target, wire := range t.byTarget {
		if errors.Is(syscall.Kill(target, 0), syscall.ESRCH) {
			wire.close()
			delete(t.byTarget, target)
		}
	}
	for _, target := range targets {
		if _, covered := t.byTarget[target]; !covered && len(t.byTarget) < maxTripwires {
			if wire, err := newTripwire(target); err == nil {
				t.byTarget[target] = wire
			}
		}
	}
	t.all.Store(new(slices.Collect(maps.Values(t.byTarget))))
}

func (t *tripwires) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, wire := range t.byTarget {
		wire.close()
	}
	t.byTarget, t.closed = nil, true
}

// cover sets a tripwire on each process group that the tree has to itself, and on each member of any other.
func (t *Tree) cover(members []int) {
	ownSession, _ := unix.Getsid(0)
	var targets []int
	for _, pid := range members {
		group, groupErr := syscall.Getpgid(pid)
		session, sessionErr := unix.Getsid(pid)
		switch {
		case groupErr != nil || sessionErr != nil: // it has ended
		case -group == t.Target() || session != ownSession || slices.Contains(members, group):
			targets = append(targets, -group)
		default:
			targets = append(targets, pid)
		}
	}
	t.tripwires.add(targets...)
}

const (
	firstScan  = 20 * time.Millisecond
	steadyScan = time.Second
	// Scans take one part in this many of a core. Under a CPU limit that comes out of the command's quota.
	scanShare, limitedScanShare = 1000, 3000
)

// scanForever keeps the tripwires up with processes that leave their command's group. Most leave
// as the command starts, so it looks more often then.
func (f *Forest) scanForever() {
	var (
		due   <-chan time.Time
		began time.Time
		rest  time.Duration
		share int64 = scanShare
	)
	if f.class.Limit.Stall() > 0 {
		share = limitedScanShare
	}
	for {
		select {
		case <-f.started:
			if began = time.Now(); due == nil {
				due = time.After(firstScan)
			}
		case <-due:
			before := processorTime()
			if due = nil; f.scan() {
				// The measure takes in whatever else the process did meanwhile, so one high reading is not believed.
				rest = min(time.Duration(share*int64(processorTime()-before)), 2*rest+10*firstScan)
				due = time.After(max(rest, min(time.Since(began), steadyScan)))
			}
			f.garbage.collectIfDue() // so that scans do not fill the memory while a fork hangs
		}
	}
}

// scan reports whether there was any tree to look at.
func (f *Forest) scan() bool {
	f.mu.Lock()
	trees := slices.DeleteFunc(slices.Collect(maps.Keys(f.trees)), func(t *Tree) bool { return t.check })
	f.mu.Unlock()
	offspring := f.offspring()
	for _, t := range trees {
		t.cover(withDescendants(offspring.of(t)))
	}
	return len(trees) > 0
}

func processorTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used) // Linux always has this clock
	return time.Duration(used.Nano())
}
