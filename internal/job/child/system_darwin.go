package child

import (
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// macOS has no subreapers, so a tree is the command's process group.

const descriptorDir = "/dev/fd"

func ownBinary() (string, error) { return os.Executable() }

func nameGuard() {}

func sharedMemory() (*os.File, error) {
	file, err := os.CreateTemp("", "caucus-deadline")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

func adoptOrphans() error { return nil }

// attach returns the command's streams, and whether it gets a process group of its own, as here it
// must. Reading a terminal from that group would stop it, so what is typed goes through a pipe.
func attach(c Command) (streams []*os.File, ownGroup bool) {
	streams = c.streams()
	if _, err := unix.IoctlGetTermios(syscall.Stdin, unix.TIOCGETA); err != nil || !c.Attached {
		return streams, true
	}
	if typed, relay, err := os.Pipe(); err == nil {
		streams[0] = typed
		go func() {
			defer relay.Close()
			_, _ = io.Copy(relay, os.Stdin)
		}()
	}
	return streams, true
}

func commandAttributes(bool) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// members returns what to signal to reach the tree of the command root.
func members(_, root int) []int {
	if root == 0 {
		return nil
	}
	return []int{-root}
}

func straysRemain(root int) bool { return root != 0 && syscall.Kill(-root, 0) == nil }

func descendants(int) []int { return nil }

func children(int) []int { return nil }
