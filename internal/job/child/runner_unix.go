//go:build linux || darwin

package child

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
)

// Runner runs one command, once a term. Between runs it keeps a guard waiting, so that starting the
// command costs one message and one fork. Its methods wait for one another.
type Runner struct {
	mu         sync.Mutex
	supervisor *Supervisor
	command    Command
	path       string
	streams    []*os.File
	ownGroup   bool
	guard      *guardProcess

	fuse  *fuse
	files []*os.File // the fuse's memory, and the null device
	unmap func() error
}

// Prepare finds the command, or returns a *StartError, and gets ready to run it.
func (s *Supervisor) Prepare(command Command) (*Runner, error) {
	path, err := command.find()
	if err != nil {
		return nil, err
	}
	r := &Runner{supervisor: s, command: command, path: path, unmap: func() error { return nil }}
	if err = r.open(); err != nil {
		err = fmt.Errorf("cannot share memory with the guard process: %w", err)
	} else {
		err = r.ready()
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Runner) open() error {
	memory, err := sharedMemory()
	if err != nil {
		return err
	}
	r.files = append(r.files, memory)
	if err := memory.Truncate(int64(fuseSize)); err != nil {
		return err
	}
	shared, unmap, err := mapFuse(memory)
	if err != nil {
		return err
	}
	r.fuse, r.unmap = shared, unmap
	if r.streams, r.ownGroup = attach(r.command); r.streams == nil {
		null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		r.files, r.streams = append(r.files, null), []*os.File{null, null, null}
	}
	return nil
}

// Ready replaces the guard if it has gone. Run does so too, but then a term waits for it.
func (r *Runner) Ready() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ready()
}

func (r *Runner) ready() (err error) {
	if r.guard != nil && r.guard.alive() {
		return nil
	}
	r.dismiss(0)
	if r.guard, err = r.supervisor.startGuard(r.command.Env, r.streams, r.files[0]); err != nil {
		return fmt.Errorf("cannot start the guard process: %w", err)
	}
	return nil
}

// Run starts the command, with env added to its own, and returns its exit status when nothing is
// left of its tree. When ctx ends, the tree gets SIGTERM, then SIGKILL after the grace. Come what
// may, it gets SIGKILL just before the lease ends, and the error is ErrExpired.
func (r *Runner) Run(ctx context.Context, lease Lease, env ...string) (status int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	if err := r.ready(); err != nil {
		return 0, err
	}
	renewed := r.fuse.light(lease)
	r.guard.order(order{Start: &launch{
		Path: r.path, Args: r.command.Args, Env: slices.Concat(r.command.Env, env),
		Grace: r.command.Grace, OwnGroup: r.ownGroup,
	}})
	end, err := r.follow(ctx, lease, renewed)
	switch {
	case err != nil:
		r.dismiss(end.PID)
		return 0, err
	case end.Expired:
		return 0, ErrExpired
	case end.Errno != 0:
		return 0, &StartError{r.command.Args[0], end.Errno}
	}
	return end.Status, nil
}

// follow returns the guard's latest report, and an error if the tree may have outlived it.
func (r *Runner) follow(ctx context.Context, lease Lease, renewed <-chan struct{}) (latest report, err error) {
	burnt, cancel := r.fuse.watch()
	defer cancel()
	for stop := ctx.Done(); !latest.Ended; {
		select {
		case <-renewed:
			renewed = r.fuse.extend(lease)
		case <-stop:
			stop = nil
			r.guard.order(order{})
		case <-burnt:
			return latest, ErrExpired
		case next, alive := <-r.guard.reports:
			if !alive {
				return latest, ErrGuardLost
			}
			latest = next
		}
	}
	return latest, nil
}

func (r *Runner) dismiss(root int) {
	if r.guard != nil {
		r.supervisor.dismiss(r.guard, root)
		r.guard = nil
	}
}

// Close ends the guard.
func (r *Runner) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dismiss(0)
	_ = r.unmap()
	for _, file := range r.files {
		_ = file.Close() // nothing in them is kept
	}
}
