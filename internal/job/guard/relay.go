package guard

import (
	"sync"
	"syscall"

	"github.com/caucus/caucus/internal/job/tree"
)

// relay passes signals to a plan's work. A command runs before the call that starts it has returned,
// which can be much later on a busy host, so the signals that come meanwhile are held for it.
type relay struct {
	mu       sync.Mutex
	work     *tree.Tree
	starting bool
	held     []syscall.Signal
}

func (r *relay) expectWork() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.starting = true
}

// setWork names the tree that signals go to, or nil if there is none any more.
func (r *relay) setWork(work *tree.Tree) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if work != nil {
		for _, signal := range r.held {
			work.Signal(signal)
		}
	}
	r.work, r.starting, r.held = work, false, nil
}

func (r *relay) pass(signal syscall.Signal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.starting {
		r.held = append(r.held, signal)
	} else if r.work != nil {
		r.work.Signal(signal)
	}
}
