package tree

import (
	"errors"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// orphanPoll is 0 because a subreaper hears of every orphan's end.
const orphanPoll = 0

// adoptOrphans makes this process a subreaper, so that no fork or setsid leaves its descendants.
func adoptOrphans() error {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc does not show this process, so a command could not be stopped; mount it")
	}
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// Stdin returns what a command in the foreground reads.
func Stdin() *os.File { return os.Stdin }

// foregroundGroup keeps a command on a terminal in the caller's group, so that reading, Ctrl-C,
// Ctrl-Z and fg work as for any job.
func foregroundGroup() int {
	if interactive() {
		return syscall.Getpgrp()
	}
	return 0
}

// interactive reports whether this process reads its terminal, or is a job of a shell that has one.
func interactive() bool {
	if _, err := unix.IoctlGetUint32(syscall.Stdin, unix.TIOCGPGRP); err == nil {
		return true
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	session, _ := unix.Getsid(0)
	return session != syscall.Getpgrp()
}

func commandAttributes(group int) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pgid: group, Pdeathsig: syscall.SIGKILL}
}

func strays(int) []int { return nil } // they are all children of the subreaper
