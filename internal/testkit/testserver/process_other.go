//go:build !linux

package testserver

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func dieWithParent() *syscall.SysProcAttr { return nil }

func dropRoot(*exec.Cmd) {}

// Pause skips the test.
func Pause(t testing.TB, _ *os.Process) { Missing(t, "pausing a process needs Linux") }

// Resume does nothing.
func Resume(testing.TB, *os.Process) {}
