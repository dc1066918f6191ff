package guard

import (
	"os"
	"syscall"
)

const descriptorDir = "/dev/fd"

func ownBinary() (string, error) { return os.Executable() }

func nameGuard() {}

func sharedFile() (*os.File, error) {
	file, err := os.CreateTemp("", "caucus-deadlines")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

// privileged reports whether the program has rights that its user lacks.
func privileged() bool { return syscall.Issetugid() }
