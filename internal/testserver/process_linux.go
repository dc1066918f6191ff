package testserver

import (
	"os"
	"syscall"
	"testing"
)

// dieWithParent leaves no server behind when a test times out or panics.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// Pause freezes a process that the test has started.
func Pause(t testing.TB, process *os.Process) { must(t, process.Signal(syscall.SIGSTOP)) }

// Resume undoes Pause.
func Resume(t testing.TB, process *os.Process) { must(t, process.Signal(syscall.SIGCONT)) }
