package testserver

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// dieWithParent leaves no server behind when a test times out or panics.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// nobody is the user and group that own nothing.
const nobody = 65534

// dropRoot makes a command run as nobody if it would otherwise run as root.
func dropRoot(cmd *exec.Cmd) {
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = dieWithParent()
		cmd.SysProcAttr.Credential, cmd.Dir = &syscall.Credential{Uid: nobody, Gid: nobody}, "/"
	}
}

// Pause freezes a process that the test has started.
func Pause(t testing.TB, process *os.Process) {
	must(t, process.Signal(syscall.SIGSTOP))
	// Its threads run on until each has taken the signal.
	for deadline := time.Now().Add(startWithin); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		var change unix.Siginfo
		must(t, unix.Waitid(unix.P_PID, process.Pid, &change, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT|unix.WNOHANG, nil))
		if change.Signo != 0 {
			return
		}
	}
	t.Fatalf("process %d does not stop", process.Pid)
}

// Resume undoes Pause.
func Resume(t testing.TB, process *os.Process) { must(t, process.Signal(syscall.SIGCONT)) }
