// Package guard runs process trees that never outlive their leases, and proves its caller's crash.
//
// The guard is a second process, started from the caller's own binary, and the parent of every
// command. The caller publishes each lease's deadline in shared memory. The guard kills a tree
// before its deadline whatever has become of the caller, and the caller does so if the guard fails.
// When the caller dies, the guard kills the trees, runs their hooks and then reveals the value that
// lets successors start at once.
//
// On Windows the guard is a goroutine of the caller, and proves nothing.
package guard

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/job/tree"
)

// ErrGuardLost means that a plan's trees were killed because the guard had gone.
var ErrGuardLost = errors.New("the guard process died")

// Plan is what to run under one lease. Each command is optional, and must come from [Find].
type Plan struct {
	// Gain runs first, and must succeed. What it leaves running may stay until Loss has ended.
	Gain *tree.Command
	// Work runs until it ends or is stopped. Without it, the plan waits to be stopped.
	Work *tree.Command
	// Loss runs last, if the plan began at all, and also when the caller has died.
	Loss *tree.Command

	// Grace is the time from asking a tree to stop to killing it, if the lease allows.
	Grace time.Duration
	// Margin is how long before the lease ends everything is killed.
	Margin time.Duration
	// LossTime is how much earlier than that Work is killed, to leave time for Loss.
	LossTime time.Duration
}

// workLead is how long before the lease ends Gain and Work are killed.
func (p *Plan) workLead() time.Duration { return p.Margin + p.LossTime }

// Result is what became of a plan's commands.
type Result struct{ Gain, Work, Loss Outcome }

// Outcome is what became of one command. It is zero for one that was not reached.
type Outcome struct {
	tree.Exit
	// Expired is set if it was killed, or never started, because its time was up.
	Expired bool
	// Errno is why it could not be started.
	Errno syscall.Errno
	// Output is the end of what a check wrote.
	Output string
}

// Failed reports whether the command ended in any way but with status 0.
func (o Outcome) Failed() bool { return o.Expired || o.Errno != 0 || o.Status != 0 }

// Lease bounds a plan. A *caucus.Term is one.
type Lease interface {
	// Remaining returns how long the lease lasts if it is not renewed.
	Remaining() time.Duration
	// Renewed returns a channel that is closed at the next renewal.
	Renewed() <-chan struct{}
}

// For returns a lease that lasts for d and is never renewed.
func For(d time.Duration) Lease { return fixedLease(clock.Now().Add(d)) }

type fixedLease clock.Time

func (l fixedLease) Remaining() time.Duration { return clock.Time(l).Sub(clock.Now()) }
func (fixedLease) Renewed() <-chan struct{}   { return nil }

// Find returns the command with its Path set, or a *StartError.
func Find(command tree.Command) (*tree.Command, error) {
	var err error
	if command.Path, err = exec.LookPath(command.Args[0]); err != nil {
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err) // each layer repeats the name
		}
		return nil, &StartError{command.Args[0], err}
	}
	return &command, nil
}

// StartError means that the command cannot be started.
type StartError struct {
	Name string
	Err  error
}

func (e *StartError) Error() string {
	if e.notFound() && strings.ContainsAny(e.Name, " =") {
		return fmt.Sprintf("cannot run %q: it is not found, and no shell reads it; give each argument apart, or use sh -c", e.Name)
	}
	if e.notFound() {
		return fmt.Sprintf("cannot run %q: it, or its interpreter, is not found; check the name and PATH", e.Name)
	}
	if errors.Is(e.Err, syscall.EAGAIN) {
		return fmt.Sprintf("cannot run %q: there are too many processes and threads; raise pids.max, TasksMax or ulimit -u", e.Name)
	}
	return fmt.Sprintf("cannot run %q: %v; check that it is a program or has a #! line, and may be executed", e.Name, e.Err)
}

func (e *StartError) Unwrap() error { return e.Err }

// Status returns the exit status that a shell would give.
func (e *StartError) Status() int {
	if e.notFound() {
		return 127
	}
	return 126
}

func (e *StartError) notFound() bool {
	return errors.Is(e.Err, exec.ErrNotFound) || errors.Is(e.Err, fs.ErrNotExist)
}
