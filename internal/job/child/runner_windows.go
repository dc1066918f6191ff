package child

import (
	"context"
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// Supervisor prepares commands. Windows needs no guard to kill a job whose holder has died.
type Supervisor struct{}

// NewSupervisor makes the calling process a supervisor.
func NewSupervisor() (*Supervisor, error) { return &Supervisor{}, nil }

// Runner runs one command, once a term, in a job object. It is not safe for concurrent use.
type Runner struct {
	command Command
	path    string
}

// Prepare finds the command, or returns a *StartError.
func (*Supervisor) Prepare(command Command) (*Runner, error) {
	path, err := command.find()
	if err != nil {
		return nil, err
	}
	return &Runner{command, path}, nil
}

// Ready has nothing to do on Windows.
func (*Runner) Ready() error { return nil }

// Close has nothing to do on Windows.
func (*Runner) Close() {}

// Run starts the command and returns its exit status when nothing is left of its tree. When ctx
// ends, the tree gets Ctrl-Break, and is killed after the grace. Come what may, it is killed just
// before the lease ends, and the error is ErrExpired.
func (r *Runner) Run(ctx context.Context, lease Lease, env ...string) (status int, err error) {
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	var f fuse
	if f.light(lease); f.burnt() {
		return 0, ErrExpired
	}
	tree, err := newJob()
	if err != nil {
		return 0, &StartError{r.command.Args[0], err}
	}
	defer tree.kill()
	process, err := os.StartProcess(r.path, r.command.Args, &os.ProcAttr{
		Env:   slices.Concat(r.command.Env, env),
		Files: append(r.command.streams(), nil, nil, nil)[:3],
		Sys:   &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP},
	})
	if err != nil {
		return 0, &StartError{r.command.Args[0], err}
	}
	if err := tree.adopt(process); err != nil {
		return 0, &StartError{r.command.Args[0], errors.Join(err, process.Kill(), process.Release())}
	}
	return r.follow(ctx, process, &f, lease)
}

func (r *Runner) follow(ctx context.Context, process *os.Process, f *fuse, lease Lease) (status int, err error) {
	exited := make(chan int, 1)
	go func() {
		state, _ := process.Wait() // a nil state's code is -1
		exited <- state.ExitCode()
	}()
	renewed := f.extend(lease)
	burnt, cancel := f.watch()
	defer cancel()
	var graceOver <-chan time.Time
	for stop := ctx.Done(); ; {
		select {
		case <-renewed:
			renewed = f.extend(lease)
		case <-stop:
			stop, graceOver = nil, time.After(r.command.Grace)
			_ = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(process.Pid)) // a service has no console
		case <-graceOver:
			return killedStatus, nil
		case <-burnt:
			return 0, ErrExpired
		case status := <-exited:
			return status, nil
		}
	}
}
