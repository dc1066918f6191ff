//go:build linux || darwin

package tree

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/caucus/caucus/internal/job/cpu"
)

// Forest is the parent of any number of trees. It reaps every child of its process, so a process
// that has one starts no other children. It also takes over when the process collects garbage.
type Forest struct {
	class   cpu.Class
	forks   chan func()
	exits   chan os.Signal
	started chan struct{}
	garbage *collector

	mu      sync.Mutex
	trees   map[*Tree]bool
	roots   map[int]*Tree
	forking bool
	// unclaimed holds the exits seen during a fork, since a command may end before its ID is known.
	unclaimed map[int]syscall.WaitStatus
	lineage   lineage
}

// NewForest returns a forest whose commands run in the given class.
func NewForest(class cpu.Class) (*Forest, error) {
	if err := adoptOrphans(); err != nil {
		return nil, err
	}
	f := &Forest{
		class: class, forks: make(chan func()), exits: make(chan os.Signal, 1), started: make(chan struct{}, 1),
		trees: map[*Tree]bool{}, roots: map[int]*Tree{}, unclaimed: map[int]syscall.WaitStatus{}, garbage: startCollector(),
	}
	signal.Notify(f.exits, syscall.SIGCHLD)
	go func() {
		cpu.DedicateThread(class) // a command inherits the class of the thread that forks it, and dies with it
		for fork := range f.forks {
			fork()
		}
	}()
	go f.reapForever()
	go f.scanForever()
	return f, nil
}

// NewTree returns a tree that has no process yet, so that it can be watched before it starts.
func (f *Forest) NewTree() *Tree {
	return &Tree{progress: newProgress(), forest: f, asked: map[int]bool{}}
}

// Start returns once the command has been executed. If the tree is struck meanwhile, Start fails
// or the command is killed as it begins. On Linux, closing tooLate also kills it while it is starting.
func (t *Tree) Start(command Command, tooLate <-chan struct{}) error {
	f := t.forest
	t.check, t.ownGroup = command.Check, command.Group == 0
	streams, release, err := t.openStreams(command)
	if err != nil {
		return err
	}
	defer release()
	if err := f.forkInTime(t, command, streams, tooLate); err != nil {
		return err
	}
	if !t.check {
		select {
		case f.started <- struct{}{}:
		default:
		}
	}
	return nil
}

// maxStartKills takes about a minute. A command that is still starting then is stuck in the kernel,
// and more searches would only make garbage that cannot be collected.
const maxStartKills = 90

func (f *Forest) forkInTime(t *Tree, command Command, streams []*os.File, tooLate <-chan struct{}) (err error) {
	f.garbage.paused.Lock()
	defer f.garbage.paused.Unlock()
	done := make(chan struct{})
	f.forks <- func() {
		defer close(done)
		err = f.fork(t, command, streams)
	}
	select {
	case <-done:
	case <-tooLate:
		kills := 0
		killUntil(func() bool { return isClosed(done) || kills == maxStartKills }, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			signalAll(withDescendants(f.lineage.list(false).of(t)), syscall.SIGKILL) // its ID is not known yet, but it has its mark
			kills++
		}, done)
		<-done
	}
	return err
}

// fork leaves the forest unlocked while the command starts, which is slow on a busy host.
func (f *Forest) fork(t *Tree, command Command, streams []*os.File) error {
	f.mu.Lock()
	f.forking = true
	f.lineage.begin(t)
	f.mu.Unlock()

	pid, err := 0, error(syscall.ECANCELED)
	if !t.struck.Load() { // it may have waited for a slow fork, or for a processor
		pid, err = syscall.ForkExec(command.Path, command.Args, &syscall.ProcAttr{
			Env: command.Env, Sys: commandAttributes(command.Group),
			Files: []uintptr{streams[0].Fd(), streams[1].Fd(), streams[2].Fd()},
		})
	}
	if err == nil { // before the lock, whose holder may be waiting for a processor
		if t.tripwires.add(t.target(pid)); t.struck.Load() {
			t.Strike() // the first had no target
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	defer clear(f.unclaimed)
	f.forking = false
	if err != nil {
		f.lineage.end(t)
		return err
	}
	t.root, f.trees[t] = pid, true
	if status, ended := f.unclaimed[pid]; ended {
		t.status = &status
		f.recheck()
	} else {
		f.roots[pid] = t
		f.lineage.claim(pid, t)
	}
	return nil
}

func (f *Forest) recheck() {
	select {
	case f.exits <- syscall.SIGCHLD:
	default:
	}
}

func (f *Forest) reapForever() {
	for range f.exits {
		if lingering := f.settle(); lingering && orphanPoll > 0 {
			time.AfterFunc(orphanPoll, f.recheck)
		}
		f.garbage.nudge()
	}
}

// settle reaps, and tells each tree what has become of it. It reports whether any outlives its command.
func (f *Forest) settle() (lingering bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	childless := f.reap()
	// Nothing is reaped while the list is read, so it misses no tree: a process hands its children
	// over as it dies, and stays on the list itself.
	list := sync.OnceValue(func() offspring { return f.lineage.list(childless) })
	for t := range f.trees {
		if t.status == nil {
			continue
		}
		remains := len(list().of(t)) > 0
		if !isClosed(t.exited) {
			t.exit = Exit{Status: t.status.ExitStatus(), Signaled: t.status.Signaled(), Leftovers: remains}
			if t.exit.Signaled {
				t.exit.Status = 128 + int(t.status.Signal())
			}
			close(t.exited)
		}
		if !remains {
			delete(f.trees, t)
			f.lineage.end(t)
			t.tripwires.close()
			close(t.gone)
		}
		lingering = lingering || remains
	}
	return lingering
}

func (f *Forest) reap() (childless bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if pid <= 0 {
			return errors.Is(err, syscall.ECHILD)
		}
		f.lineage.forget(pid)
		if t := f.roots[pid]; t != nil {
			t.status = &status
			delete(f.roots, pid)
		} else if f.forking {
			f.unclaimed[pid] = status
		}
	}
}

func (f *Forest) offspring() offspring {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.lineage.list(false)
}
