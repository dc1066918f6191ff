//go:build linux || darwin

package child

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
)

// Supervisor starts guards, and takes over from one that fails. It adopts every orphan below its
// process, so a process has one, and starts its other commands through it.
type Supervisor struct {
	mu sync.Mutex
	// spared are the children that are no orphans: guards, and those that the process began with.
	spared []int
}

// NewSupervisor makes the calling process a supervisor.
func NewSupervisor() (*Supervisor, error) {
	if err := adoptOrphans(); err != nil {
		return nil, err
	}
	return &Supervisor{spared: children(os.Getpid())}, nil
}

// guardProcess is the supervisor's end of a guard.
type guardProcess struct {
	pid     int
	pipe    *os.File
	orders  *gob.Encoder
	reports <-chan report
	exited  chan struct{}
}

// startGuard returns a guard that is waiting for orders.
func (s *Supervisor) startGuard(env []string, streams []*os.File, fuse *os.File) (*guardProcess, error) {
	ordersOut, ordersIn, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	reportsOut, reportsIn, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, ordersOut.Close(), ordersIn.Close())
	}
	g := &guardProcess{pipe: ordersIn, orders: gob.NewEncoder(ordersIn), reports: receive[report](reportsOut), exited: make(chan struct{})}
	g.pid, err = s.fork(env, slices.Concat(streams, []*os.File{ordersOut, reportsIn, fuse}))
	_, _ = ordersOut.Close(), reportsIn.Close() // so that each end sees the other go
	if err != nil {
		return nil, errors.Join(err, ordersIn.Close())
	}
	go g.keepAwake()
	g.order(order{})
	if _, ready := <-g.reports; !ready {
		s.dismiss(g, 0)
		return nil, ErrGuardLost
	}
	return g, nil
}

func (s *Supervisor) fork(env []string, files []*os.File) (int, error) {
	binary, err := ownBinary()
	if err != nil {
		return 0, err
	}
	descriptors := make([]uintptr, len(files))
	for i, file := range files {
		descriptors[i] = file.Fd()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// In a group of its own, the guard is out of reach of whatever stops or kills the caller's job.
	pid, err := syscall.ForkExec(binary, []string{"caucus", guardArgument}, &syscall.ProcAttr{
		Env: env, Files: descriptors, Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		return 0, fmt.Errorf("%s: %w", binary, err)
	}
	s.spared = append(s.spared, pid)
	return pid, nil
}

// keepAwake resumes the guard whenever it is stopped, until it exits. A node whose guard slept
// would hold the lease and run nothing.
func (g *guardProcess) keepAwake() {
	defer close(g.exited)
	for {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(g.pid, &status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil || status.Exited() || status.Signaled():
			return
		default:
			_ = syscall.Kill(g.pid, syscall.SIGCONT)
		}
	}
}

func (g *guardProcess) order(o order) {
	_ = g.orders.Encode(o) // if the guard has gone, its reports end too
}

func (g *guardProcess) alive() bool {
	select {
	case <-g.exited:
		return false
	default:
		return true
	}
}

// dismiss ends a guard, without its help, and returns when nothing is left of the command root.
func (s *Supervisor) dismiss(g *guardProcess, root int) {
	if g.alive() {
		killTree(g.pid, root) // first, so that the guard is still there should this process stop now
		_ = syscall.Kill(g.pid, syscall.SIGKILL)
	}
	<-g.exited
	_ = g.pipe.Close()
	s.mu.Lock()
	s.spared = slices.DeleteFunc(s.spared, func(pid int) bool { return pid == g.pid })
	s.mu.Unlock()
	killUntil(func() bool { return !s.killOrphans() && !straysRemain(root) }, func() {
		if straysRemain(root) {
			killTree(g.pid, root)
		}
	}, nil)
}

// killOrphans kills and reaps what guards have left behind, and reports whether there was any.
func (s *Supervisor) killOrphans() (found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pid := range children(os.Getpid()) {
		if !slices.Contains(s.spared, pid) {
			found = true
			killAll(append([]int{pid}, descendants(pid)...))
			_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil) // or in the next round
		}
	}
	return found
}
