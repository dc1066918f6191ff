package cpu

import (
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	minNice, maxNice = -20, 19
	// niceGap gives a thread about 87 times the weight of a command's.
	niceGap = 20
	// shortSlice is the least that Linux allows. From 6.12 on, a thread that asks for a short slice
	// runs sooner after it wakes, and gets no more time in all. It takes no privilege.
	shortSlice = 100 * time.Microsecond
)

// Prefer makes this process, and the guard that it goes on to start, run ahead of their commands.
// It returns the class to give those.
//
// Where it may, it raises this process and leaves commands as they were. Otherwise it lowers
// commands, but only under a CPU limit: there they compete with the rest of the host as a cgroup,
// so they yield to nothing outside it.
var Prefer = sync.OnceValue(func() Class {
	class := Class{Limit: ownLimit()}
	own, err := unix.SchedGetAttr(0, 0)
	if err != nil {
		return class
	}
	class.Nice = int(own.Nice)
	raised := max(class.Nice-niceGap, minNice)
	if schedule(0, raised, shortSlice) != nil {
		raised = class.Nice
		if Stall() > 0 {
			class.Nice = min(class.Nice+niceGap, maxNice)
		}
	}
	eachThread(func(id int) { _ = schedule(id, raised, shortSlice) }) // it may have ended
	return class
})

// eachThread applies a setting that is a thread's own, and that a new thread inherits. The second
// pass finds any thread that began in the first.
func eachThread(apply func(id int)) {
	for range 2 {
		threads, _ := os.ReadDir("/proc/self/task")
		for _, thread := range threads {
			if id, err := strconv.Atoi(thread.Name()); err == nil {
				apply(id)
			}
		}
	}
}

// DedicateThread gives the calling goroutine a thread of its own for good, scheduled as a command is.
func DedicateThread(class Class) {
	BindThread(class.Commands...)
	_ = schedule(0, class.Nice, 0) // if this is forbidden, so was Prefer
}

// schedule keeps the thread's policy, and leaves a real-time thread alone.
func schedule(thread, nice int, slice time.Duration) error {
	attributes, err := unix.SchedGetAttr(thread, 0)
	if err != nil || attributes.Policy != unix.SCHED_NORMAL && attributes.Policy != unix.SCHED_BATCH {
		return err
	}
	attributes.Nice, attributes.Runtime = int32(nice), uint64(slice)
	return unix.SchedSetAttr(thread, attributes, 0)
}
