package child

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const descriptorDir = "/proc/self/fd"

// ownBinary names the running code, even after an upgrade has replaced its file.
func ownBinary() (string, error) { return "/proc/self/exe", nil }

// nameGuard gives ps a name to show, and one that a kill of caucus by name does not match.
func nameGuard() { _ = os.WriteFile("/proc/self/comm", []byte("caucus-guard"), 0) }

func sharedMemory() (*os.File, error) {
	fd, err := unix.MemfdCreate("caucus-deadline", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "fuse"), nil
}

// adoptOrphans makes this process a subreaper, so that no fork or setsid leaves its descendants.
func adoptOrphans() error {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc does not show this process, so a command could not be stopped; mount it")
	}
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// attach returns the command's streams, and whether it gets a process group of its own. On a
// terminal it stays in the caller's, so that reading, Ctrl-C, Ctrl-Z and fg work as for any job.
func attach(c Command) (streams []*os.File, ownGroup bool) {
	return c.streams(), !c.Attached || !interactive()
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

func commandAttributes(ownGroup bool) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if !ownGroup {
		attributes.Pgid, _ = syscall.Getpgid(os.Getppid())
	}
	return attributes
}

// members returns what to signal to reach the tree under guard.
func members(guard, _ int) []int { return descendants(guard) }

// straysRemain is false, since a subreaper with no child has no descendant.
func straysRemain(int) bool { return false }

// descendants lists parents before their children.
func descendants(pid int) []int {
	childrenOf := childLister()
	found := childrenOf(pid)
	for i := 0; i < len(found); i++ {
		found = append(found, childrenOf(found[i])...)
	}
	return found
}

func children(pid int) []int { return childLister()(pid) }

// childLister prefers the kernel's lists, whose cost does not grow with the host's other processes.
// A kernel may be built without them.
func childLister() func(pid int) []int {
	if _, err := os.Stat("/proc/thread-self/children"); err == nil {
		return listedChildren
	}
	byParent := scanParents()
	return func(pid int) []int {
		found := byParent[pid]
		delete(byParent, pid) // a reused ID must not close a loop
		return found
	}
}

func listedChildren(pid int) (found []int) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)) // what has ended has no children
	for _, thread := range threads {
		list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", pid, thread.Name()))
		for field := range strings.FieldsSeq(string(list)) {
			if child, err := strconv.Atoi(field); err == nil && child > 0 {
				found = append(found, child)
			}
		}
	}
	return found
}

func scanParents() map[int][]int {
	byParent := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		afterName := stat[bytes.LastIndexByte(stat, ')')+1:] // the name may hold anything
		var state string
		var parent int
		if _, err := fmt.Sscan(string(afterName), &state, &parent); err == nil {
			byParent[parent] = append(byParent[parent], pid)
		}
	}
	return byParent
}
