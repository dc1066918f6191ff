package guard

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

const descriptorDir = "/proc/self/fd"

// ownBinary names the running code, even after an upgrade has replaced its file.
func ownBinary() (string, error) { return "/proc/self/exe", nil }

// nameGuard gives ps a name to show, and one that a kill of caucus by its exact name does not match.
func nameGuard() { _ = os.WriteFile("/proc/self/comm", []byte("caucus-guard"), 0) }

func sharedFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("caucus-deadlines", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "deadlines"), nil
}

// privileged reports whether the program has rights that its user lacks.
func privileged() bool {
	const atSecure = 23
	vector, _ := unix.Auxv()
	return slices.Contains(vector, [2]uintptr{atSecure, 1})
}
