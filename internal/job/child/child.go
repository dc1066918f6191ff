// Package child runs a process tree for exactly one term.
//
// On Linux and macOS two processes hold the deadline: the caller, and a guard that it starts from
// its own binary and that is the command's parent. Either kills the tree in time without the other.
package child

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

var (
	// ErrExpired means that the tree was killed, or never started, because its deadline came.
	ErrExpired = errors.New("the deadline came")
	// ErrGuardLost means that the tree was killed because its guard had gone.
	ErrGuardLost = errors.New("the guard process died")
)

// Command is what a Runner starts at each run.
type Command struct {
	Args []string
	Env  []string
	// Grace is the time from asking the tree to stop to killing it, if the deadline allows.
	Grace time.Duration
	// Attached gives the command the caller's standard streams and terminal. Otherwise it has none.
	Attached bool
}

// Lease bounds a run: the tree is dead before it ends. A *caucus.Term is one.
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

// StartError means that the command cannot be started.
type StartError struct {
	Name string
	Err  error
}

func (e *StartError) Error() string {
	if e.notFound() {
		return fmt.Sprintf("cannot run %q: it, or its interpreter, is not found; check the name and PATH", e.Name)
	}
	return fmt.Sprintf("cannot run %q: %v; check that it is a program or has a #! line, and may be executed", e.Name, e.Err)
}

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

func (c Command) find() (string, error) {
	path, err := exec.LookPath(c.Args[0])
	if err != nil {
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err) // each layer repeats the name
		}
		return "", &StartError{c.Args[0], err}
	}
	return path, nil
}

func (c Command) streams() []*os.File {
	if c.Attached {
		return []*os.File{os.Stdin, os.Stdout, os.Stderr}
	}
	return nil
}
