//go:build linux || darwin

package guard

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"unsafe"

	"github.com/caucus/caucus/internal/job/tree"
)

// ProvesCrashes is set where the guard outlives its caller.
const ProvesCrashes = true

// guardArgument is the one argument by which the binary knows to be a guard.
const guardArgument = "(guard)"

// The descriptors that a guard inherits after the standard three.
const (
	ordersFD = 3 + iota
	reportsFD
	sharedFD
)

const sharedSize = int(unsafe.Sizeof(shared{}))

// link is the caller's connection to one guard process.
type link struct {
	pipe    *os.File
	orders  *gob.Encoder
	reports <-chan report // closed when the guard has gone
	exited  chan struct{}
	reaper  *tree.Reaper // nil if the guard runs no commands
}

// prepare returns the memory that all of a caller's guards share, and a way to start one. The
// memory is never unmapped, because a node may call Reserve at any time.
func prepare(options Options) (memory *shared, spawn func() (*link, error), err error) {
	if !mayGuard() {
		return nil, nil, errors.New("the program is set-user-ID, set-group-ID or has file capabilities; run it without them")
	}
	var reaper *tree.Reaper
	streams := []*os.File{nil, os.Stdout, os.Stderr}
	if options.Commands {
		streams[0] = tree.Stdin()
		reaper, err = tree.NewReaper()
	} else {
		streams[0], err = os.OpenFile(os.DevNull, os.O_RDWR, 0)
		streams[1], streams[2] = streams[0], streams[0]
	}
	if err != nil {
		return nil, nil, err
	}
	file, err := sharedFile()
	if err != nil {
		return nil, nil, err
	}
	if err = file.Truncate(int64(sharedSize)); err == nil {
		memory, err = mapShared(int(file.Fd()))
	}
	return memory, func() (*link, error) { return startGuard(options.Env, streams, file, reaper) }, err
}

func mapShared(fd int) (*shared, error) {
	memory, err := syscall.Mmap(fd, 0, sharedSize, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return (*shared)(unsafe.Pointer(&memory[0])), nil
}

func startGuard(env []string, streams []*os.File, memory *os.File, reaper *tree.Reaper) (*link, error) {
	binary, err := ownBinary()
	if err != nil {
		return nil, err
	}
	ordersOut, ordersIn, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer ordersOut.Close() // as with reportsIn, so that each end sees the other go
	reportsOut, reportsIn, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, ordersIn.Close())
	}
	defer reportsIn.Close()
	var descriptors []uintptr
	for _, file := range slices.Concat(streams, []*os.File{ordersOut, reportsIn, memory}) {
		descriptors = append(descriptors, file.Fd())
	}
	// In a group of its own, the guard is out of reach of whatever stops or kills the caller's job.
	pid, err := syscall.ForkExec(binary, []string{"caucus", guardArgument}, &syscall.ProcAttr{
		Env: env, Files: descriptors, Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", binary, err), ordersIn.Close(), reportsOut.Close())
	}
	l := &link{pipe: ordersIn, orders: gob.NewEncoder(ordersIn), reports: receive[report](reportsOut), exited: make(chan struct{}), reaper: reaper}
	go l.keepAwake(pid)
	return l, nil
}

// keepAwake resumes the guard whenever it is stopped, until it exits. A node whose guard slept
// would hold the lease and run nothing.
func (l *link) keepAwake(pid int) {
	defer close(l.exited)
	for {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(pid, &status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil || status.Exited() || status.Signaled():
			return
		default:
			_ = syscall.Kill(pid, syscall.SIGCONT)
		}
	}
}

func (l *link) send(o order) {
	_ = l.orders.Encode(o) // if the guard has gone, its reports end too
}

// hangUp tells the guard to finish.
func (l *link) hangUp() { _ = l.pipe.Close() }

// close returns when nothing is left of the guard, or of the trees that it was running.
func (l *link) close(targets []int) {
	l.hangUp()
	<-l.exited
	if l.reaper != nil && len(targets) > 0 {
		l.reaper.KillOrphans(targets)
	}
}

// receive delivers the values on a pipe, and closes the channel and the pipe when the sender has gone.
func receive[T any](pipe io.ReadCloser) <-chan T {
	values := make(chan T)
	go func() {
		defer pipe.Close()
		defer close(values)
		for decoder := gob.NewDecoder(pipe); ; {
			var value T
			if decoder.Decode(&value) != nil {
				return
			}
			values <- value
		}
	}()
	return values
}
