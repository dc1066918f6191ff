package cpu

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Reserve does what [Prefer] does. It also keeps one processor from commands, if they can spend their
// whole quota on the rest.
//
// A thread that wakes while its cgroup is throttled joins the end of its processor's queue, whatever
// its priority. Each busy process there then has a turn first, so the wait grows with their number,
// and no margin covers it. A processor that runs no command has no such queue.
var Reserve = sync.OnceValue(func() Class {
	class := Prefer()
	var allowed unix.CPUSet
	if class.Limit.Quota == 0 || unix.SchedGetaffinity(0, &allowed) != nil {
		return class
	}
	for id := 0; len(class.Allowed) < allowed.Count(); id++ {
		if allowed.IsSet(id) {
			class.Allowed = append(class.Allowed, id)
		}
	}
	if class.Limit.Quota > class.Limit.Period*time.Duration(len(class.Allowed)-1) {
		return class
	}
	// Nodes under one limit must choose alike, and the containers of a host should not.
	i := rand.New(rand.NewPCG(class.Limit.Cgroup, 0)).IntN(len(class.Allowed))
	class.Commands = slices.Concat(class.Allowed[:i], class.Allowed[i+1:])
	eachThread(func(id int) { confine(id, class.Allowed[i:i+1]) })
	return class
})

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
