package cpu

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// reserveProcessor takes one processor from commands, if they can spend their whole quota on the rest.
//
// A thread that wakes while its cgroup is throttled joins the end of its processor's queue, whatever
// its priority. Each busy process there then has a turn first, so the wait grows with their number,
// and no margin covers it. A processor that runs no command has no such queue.
func (c *Class) reserveProcessor() (reserved []int) {
	var allowed unix.CPUSet
	if c.Limit.Quota == 0 || unix.SchedGetaffinity(0, &allowed) != nil {
		return nil
	}
	for id := 0; len(c.Allowed) < allowed.Count(); id++ {
		if allowed.IsSet(id) {
			c.Allowed = append(c.Allowed, id)
		}
	}
	if c.Limit.Quota > c.Limit.Period*time.Duration(len(c.Allowed)-1) {
		return nil
	}
	i := rand.IntN(len(c.Allowed)) // so that the containers of a host do not all choose the same one
	c.Commands = slices.Concat(c.Allowed[:i], c.Allowed[i+1:])
	return c.Allowed[i : i+1]
}

// BindThread gives the calling goroutine a thread of its own for good, on the given processors if there are any.
func BindThread(processors ...int) {
	runtime.LockOSThread()
	confine(0, processors)
}

func confine(thread int, processors []int) {
	if len(processors) == 0 {
		return
	}
	var only unix.CPUSet
	for _, id := range processors {
		only.Set(id)
	}
	_ = unix.SchedSetaffinity(thread, &only) // the processors may have been taken away, or the thread may have ended
}
