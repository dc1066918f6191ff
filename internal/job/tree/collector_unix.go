//go:build linux || darwin

package tree

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// minHeap is the runtime's own threshold for a first collection.
	minHeap = 4 << 20
	// idleCheck finds the garbage that builds up while no process ends.
	idleCheck = 10 * time.Second
)

// collector collects this process's garbage in place of the runtime, and never during a fork.
//
// A collection stops every goroutine, and first waits for one that is forking, which cannot be
// interrupted until its command has been executed. That is slow on a busy host, and endless on a hung
// mount. No deadline would be enforced meanwhile.
type collector struct {
	paused sync.Mutex
	nudges chan struct{}
}

func startCollector() *collector {
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(math.MaxInt64) // GOMEMLIMIT may be set for the command's sake
	c := &collector{nudges: make(chan struct{}, 1)}
	go func() {
		for idle := time.Tick(idleCheck); ; c.collectIfDue() {
			select {
			case <-c.nudges:
			case <-idle:
			}
		}
	}()
	return c
}

// nudge is for a caller that has made garbage, and must not wait.
func (c *collector) nudge() {
	select {
	case c.nudges <- struct{}{}:
	default:
	}
}

// collectIfDue collects once the heap has doubled. It then waits for any fork to end.
func (c *collector) collectIfDue() {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}}
	if metrics.Read(heap); heap[0].Value.Uint64() > max(minHeap, 2*heap[1].Value.Uint64()) {
		c.paused.Lock()
		defer c.paused.Unlock()
		runtime.GC()
	}
}
