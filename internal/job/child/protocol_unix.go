//go:build linux || darwin

package child

import (
	"encoding/gob"
	"io"
	"os"
	"syscall"
	"time"
	"unsafe"
)

// guardArgument is the one argument by which the binary knows to be a guard.
const guardArgument = "(guard)"

// The descriptors that a guard inherits after the standard three.
const (
	ordersFD = 3 + iota
	reportsFD
	fuseFD
)

// order goes to the guard. The first is a stop, which only proves that the guard is listening,
// and has both ends compile their codecs before any term waits for them.
type order struct {
	Start *launch // nil asks the tree to stop
}

type launch struct {
	Path      string
	Args, Env []string
	Grace     time.Duration
	OwnGroup  bool
}

// report comes from the guard: one when it is ready, one when the command has started, and one,
// with Ended set, when nothing is left of the tree.
type report struct {
	PID     int
	Ended   bool
	Expired bool
	Errno   syscall.Errno // why the command did not start
	Status  int
}

// receive delivers the values on a pipe, and closes the channel and the pipe when the sender has gone.
func receive[T any](pipe io.ReadCloser) <-chan T {
	values := make(chan T, 3) // as many as can be outstanding, so an abandoned reader still ends
	go func() {
		defer close(values)
		defer pipe.Close()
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

const fuseSize = int(unsafe.Sizeof(fuse{}))

func mapFuse(file *os.File) (f *fuse, unmap func() error, err error) {
	memory, err := syscall.Mmap(int(file.Fd()), 0, fuseSize, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, nil, err
	}
	return (*fuse)(unsafe.Pointer(&memory[0])), func() error { return syscall.Munmap(memory) }, nil
}
