//go:build !linux

package testserver

import (
	"os"
	"syscall"
	"testing"
)

func dieWithParent() *syscall.SysProcAttr { return nil }

// Pause skips the test.
func Pause(t testing.TB, _ *os.Process) { missing(t, "pausing a process needs Linux") }

// Resume does nothing.
func Resume(testing.TB, *os.Process) {}
