//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// cgroup is the directory of a CPU cgroup, of either version.
type cgroup string

func newCgroup(cores float64) (cgroup, error) {
	const period = 100_000 // the kernel's default, in microseconds
	root, limit := "/sys/fs/cgroup/cpu", "cpu.cfs_quota_us"
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err == nil {
		root, limit = "/sys/fs/cgroup", "cpu.max"
	}
	dir, err := os.MkdirTemp(root, "caucus-soak-")
	if err != nil {
		return "", fmt.Errorf("cannot make a CPU cgroup, which needs root: %w", err)
	}
	if err := os.WriteFile(filepath.Join(dir, limit), []byte(strconv.Itoa(int(cores*period))), 0); err != nil {
		return "", errors.Join(fmt.Errorf("cannot set a CPU limit of %v cores: %w", cores, err), syscall.Rmdir(dir))
	}
	return cgroup(dir), nil
}

// enter returns a command line that runs argv inside the cgroup.
func (c cgroup) enter(argv ...string) []string {
	return append([]string{"sh", "-c", `echo $$ > "$0"/cgroup.procs && exec "$@"`, string(c)}, argv...)
}

func (c cgroup) pids() (pids []int) {
	list, _ := os.ReadFile(filepath.Join(string(c), "cgroup.procs")) // a cgroup that is gone has none
	for field := range strings.FieldsSeq(string(list)) {
		if pid, err := strconv.Atoi(field); err == nil && pid > 1 {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (c cgroup) signal(signal syscall.Signal) {
	for _, pid := range c.pids() {
		_ = syscall.Kill(pid, signal) // it may have just ended
	}
}

// throttled counts the periods in which the limit was reached.
func (c cgroup) throttled() int64 {
	return figure(filepath.Join(string(c), "cpu.stat"), "nr_throttled")
}

// remove kills what is left in the cgroup, and removes it.
func (c cgroup) remove() (err error) {
	for range 100 {
		c.signal(syscall.SIGKILL)
		if err = syscall.Rmdir(string(c)); err == nil {
			return nil
		}
		time.Sleep(50 * time.Millisecond)
	}
	return fmt.Errorf("remove %s: %w", c, err)
}

// figure returns the number that follows a label in one of the kernel's files, or else 0.
func figure(path, label string) (value int64) {
	text, _ := os.ReadFile(path) // its process may have just ended
	_, rest, _ := strings.Cut(string(text), label)
	_, _ = fmt.Sscan(rest, &value)
	return value
}
