package tree

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/caucus/caucus/internal/job/cpu"
)

const (
	// largeProcess takes several milliseconds to free.
	largeProcess = 64 << 20
	maxHeld      = 16
)

// Brace prepares the tree to die quickly, should it die within the given time. It brings the
// tripwires up to date, and holds on to the memory of large processes.
//
// Linux frees a dying process's memory before it closes its files, so one with 3 GiB keeps its
// locks and ports for 300 ms. But memory is freed by whoever lets go of it last, and a read of
// smaps_rollup holds it for as long as the read takes. So a thread here reads that file without
// pause. The process then closes its files at once, and the thread frees the memory afterwards.
func (t *Tree) Brace(within time.Duration) {
	until := time.Now().Add(within)
	members := t.members()
	t.cover(members)
	var (
		ready sync.WaitGroup
		held  int
	)
	for _, pid := range members {
		if held == maxHeld || residentBytes(pid) < largeProcess {
			continue
		}
		if file, err := os.Open(fmt.Sprintf("/proc/%d/smaps_rollup", pid)); err == nil {
			held++
			ready.Add(1)
			go t.holdMemory(file, until, ready.Done)
		}
	}
	if held > 0 {
		ready.Wait()
		time.Sleep(time.Millisecond) // for the first reads to begin
	}
}

func (t *Tree) holdMemory(file *os.File, until time.Time, ready func()) {
	defer file.Close()
	cpu.DedicateThread(t.forest.class) // or it would keep the process from the processor that it needs to die
	ready()
	for buffer := make([]byte, 1); time.Now().Before(until); {
		if _, err := file.ReadAt(buffer, 0); err != nil {
			return
		}
	}
}
