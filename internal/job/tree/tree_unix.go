//go:build linux || darwin

package tree

import (
	"sync/atomic"
	"syscall"
)

// Tree is a command and its descendants. Strike and Signal may be called from any goroutine, and
// the other methods from one.
type Tree struct {
	progress
	forest          *Forest
	root            int
	check, ownGroup bool
	tripwires       tripwires
	struck          atomic.Bool
	asked           map[int]bool
	status          *syscall.WaitStatus // the command's, once reaped; under the forest's lock
}

// Shell returns a command that runs a line of the system's shell.
func Shell(line string) Command { return Command{Args: []string{"/bin/sh", "-c", line}} }

// Strike kills as much of a tree as one signal reaches.
func Strike(target int) { signalAll([]int{target}, syscall.SIGKILL) }

// Target is what to signal to reach the command's process group, or the command alone if it shares one.
func (t *Tree) Target() int { return t.target(t.root) }

func (t *Tree) target(root int) int {
	if t.ownGroup {
		return -root
	}
	return root
}

func (t *Tree) members() []int { return withDescendants(t.forest.offspring().of(t)) }

// Signal sends a signal to the command's own process.
func (t *Tree) Signal(signal syscall.Signal) {
	t.forest.mu.Lock() // so that the ID cannot be reused meanwhile
	defer t.forest.mu.Unlock()
	if t.status == nil {
		signalAll([]int{t.root}, signal)
	}
}

// Ask tells every process to stop.
func (t *Tree) Ask() { t.ask(t.members()) }

// AskOrphans tells those to stop whose parents have gone, if Ask missed them.
func (t *Tree) AskOrphans() { t.ask(t.forest.offspring().of(t)) }

// ask sends SIGTERM to each target once, since many programs take a second as an order to abort.
func (t *Tree) ask(targets []int) {
	for _, target := range targets {
		if !t.asked[target] {
			t.asked[target] = true
			_ = syscall.Kill(target, syscall.SIGTERM) // it may have ended already
			_ = syscall.Kill(target, syscall.SIGCONT) // a stopped process would not act on it
		}
	}
}

// Freeze stops the command's process group, so that the tree can be braced before it is killed.
func (t *Tree) Freeze() {
	if t.ownGroup && !isClosed(t.exited) {
		signalAll([]int{-t.root}, syscall.SIGSTOP)
	}
}

// Strike kills every process group that the tree is known to have. It searches for nothing and
// waits for nothing, so it takes little of a processor that the tree may be crowding.
func (t *Tree) Strike() {
	t.struck.Store(true)
	t.tripwires.trip()
}

// Kill returns when no process of the tree is left.
func (t *Tree) Kill() {
	killUntil(func() bool { return isClosed(t.gone) }, func() {
		t.Strike()
		signalAll(t.members(), syscall.SIGKILL)
	}, t.gone)
}

func signalAll(targets []int, signal syscall.Signal) {
	for _, target := range targets {
		_ = syscall.Kill(target, signal) // it may have ended already
	}
}
