//go:build linux || darwin

package child

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// tree is a command and its descendants, as their guard sees them.
type tree struct {
	root      int
	rootEnded bool
	status    syscall.WaitStatus
	asked     map[int]bool
}

// ask sends SIGTERM to each target once, since many programs take a second as an order to abort.
func (t *tree) ask(targets []int) {
	for _, target := range targets {
		if !t.asked[target] {
			t.asked[target] = true
			_ = syscall.Kill(target, syscall.SIGTERM) // it may have ended already
			_ = syscall.Kill(target, syscall.SIGCONT) // a stopped process would not act on it
		}
	}
}

// reap collects the processes that have ended, and reports whether any remain.
func (t *tree) reap() (remain bool) {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil); {
		case errors.Is(err, syscall.ECHILD):
			return straysRemain(t.root)
		case pid == 0:
			return true
		case pid == t.root && !t.rootEnded:
			t.rootEnded, t.status = true, status
		}
	}
}

func (t *tree) exitStatus() int {
	if t.status.Signaled() {
		return 128 + int(t.status.Signal())
	}
	return t.status.ExitStatus()
}

// killTree sends SIGKILL to all that can be found of the command root, started by guard.
func killTree(guard, root int) { killAll(members(guard, root)) }

func killAll(targets []int) {
	for _, target := range targets {
		_ = syscall.Kill(target, syscall.SIGKILL) // it may have ended already
	}
}

// killUntil repeats kill until gone holds, since a tree can fork while it is being killed. It slows
// down for a process that will not die, such as one stuck on a disk. A value on wake cuts a pause short.
func killUntil(gone func() bool, kill func(), wake <-chan os.Signal) {
	for began := time.Now(); !gone(); {
		kill()
		select {
		case <-wake:
		case <-time.After(min(time.Millisecond+time.Since(began)/50, time.Second)):
		}
	}
}
