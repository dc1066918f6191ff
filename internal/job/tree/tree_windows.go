package tree

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/windows"

	"github.com/caucus/caucus/internal/job/cpu"
)

// Shell returns a command that runs a line of the system's shell. With /S, cmd strips the outer
// quotes and takes the rest as it stands; it does not understand the way that Go quotes arguments.
func Shell(line string) Command {
	return Command{Args: []string{"cmd"}, Line: `cmd /D /S /C "` + line + `"`}
}

func foregroundGroup() int { return 0 }

// Forest starts trees, each in a job object that dies with this process.
type Forest struct{}

func NewForest(cpu.Class) (*Forest, error) { return &Forest{}, nil }

// Tree is a command and its descendants.
type Tree struct {
	progress
	root int

	mu     sync.Mutex
	job    job // 0 until the command runs, and once it is closed
	struck bool
}

// NewTree returns a tree that has no process yet, so that it can be watched before it starts.
func (*Forest) NewTree() *Tree { return &Tree{progress: newProgress()} }

// Start returns once the command has been executed. If the tree is struck meanwhile, it fails.
func (t *Tree) Start(command Command, _ <-chan struct{}) error {
	streams, release, err := t.openStreams(command)
	if err != nil {
		return err
	}
	defer release()
	j, err := newJob()
	if err != nil {
		return err
	}
	process, err := os.StartProcess(command.Path, command.Args, &os.ProcAttr{
		Env: command.Env, Files: streams,
		Sys: &syscall.SysProcAttr{CmdLine: command.Line, CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP},
	})
	if err == nil {
		if err = t.resume(process, j); err != nil {
			err = errors.Join(err, process.Kill(), process.Release())
		}
	}
	if err != nil {
		return errors.Join(err, windows.CloseHandle(windows.Handle(j)))
	}
	t.root = process.Pid
	go t.follow(process)
	return nil
}

func (t *Tree) resume(process *os.Process, j job) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.struck {
		return syscall.ECANCELED
	}
	err := j.adopt(process)
	if err == nil {
		t.job = j
	}
	return err
}

func (t *Tree) follow(process *os.Process) {
	state, _ := process.Wait() // a nil state's code is -1
	t.exit = Exit{Status: state.ExitCode(), Leftovers: !t.job.empty()}
	close(t.exited)
	for !t.job.empty() {
		time.Sleep(5 * time.Millisecond)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = windows.CloseHandle(windows.Handle(t.job))
	t.job = 0
	close(t.gone)
}

// Ask sends Ctrl-Break.
func (t *Tree) Ask() {
	_ = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(t.root)) // a service has no console
}

// Strike kills every process of the tree, and does not wait.
func (t *Tree) Strike() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.struck = true; t.job != 0 {
		_ = windows.TerminateJobObject(windows.Handle(t.job), killedStatus) // Kill tries again
	}
}

// Kill returns when no process of the tree is left.
func (t *Tree) Kill() { killUntil(func() bool { return isClosed(t.gone) }, t.Strike, t.gone) }

// A job object leaves nothing for these to do.

func Strike(int)                    {}
func (*Tree) Target() int           { return 0 }
func (*Tree) AskOrphans()           {}
func (*Tree) Freeze()               {}
func (*Tree) Brace(time.Duration)   {}
func (*Tree) Signal(syscall.Signal) {}
