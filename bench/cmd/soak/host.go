//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/caucus/caucus/bench/internal/soak/record"
)

// patience is how long a node may take to exit, or an operator's command to succeed.
const patience = time.Minute

// host is a network namespace and a cgroup, with one node in them.
type host struct {
	role
	lab    *lab
	index  int
	cgroup cgroup
	log    *os.File
	node   atomic.Pointer[process]
}

type process struct {
	*exec.Cmd
	done chan struct{}
	// doomed is set before the process is told to end.
	doomed atomic.Bool
}

func (p *process) signal(signal syscall.Signal) { _ = p.Process.Signal(signal) } // it may have ended

// spawn starts a process on the host. It is a violation for it to end before it is doomed.
func (h *host) spawn(argv ...string) (*process, error) {
	p := &process{Cmd: h.lab.command(h.log, h.cgroup.enter(argv...)...), done: make(chan struct{})}
	if err := h.lab.net.Do(h.index, p.Start); err != nil {
		return nil, fmt.Errorf("start %s on %s: %w", argv[0], h.name, err)
	}
	go func() {
		defer close(p.done)
		if _ = p.Wait(); !p.doomed.Load() {
			h.broken(fmt.Sprint("exited unasked, with ", p.ProcessState))
		}
	}()
	return p, nil
}

func (h *host) broken(how string) {
	h.lab.records.Add(record.Record{Kind: record.Broken, Host: h.name, Note: how})
}

func (h *host) start() error {
	p, err := h.spawn(h.argv...)
	if err == nil {
		h.node.Store(p)
	}
	return err
}

// end sends the node a signal, and waits for it to exit.
func (h *host) end(signal syscall.Signal) {
	p := h.node.Load()
	p.doomed.Store(true)
	p.signal(signal)
	select {
	case <-p.done:
	case <-time.After(patience):
		h.broken(fmt.Sprintf("still ran %v after the signal %q", patience, signal))
		p.signal(syscall.SIGKILL)
		<-p.done
	}
}

// powerOff kills the node together with its guard and its jobs.
func (h *host) powerOff() {
	h.node.Load().doomed.Store(true)
	h.cgroup.signal(syscall.SIGSTOP) // so that none sees another die
	h.cgroup.signal(syscall.SIGKILL)
	h.end(syscall.SIGKILL)
	h.cgroup.signal(syscall.SIGKILL) // whatever was being started meanwhile
}

// ownPids lists the node and its guard, which run the same program.
func (h *host) ownPids() (pids []int) {
	for _, pid := range h.cgroup.pids() {
		if program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); filepath.Base(program) == filepath.Base(h.argv[0]) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (h *host) killGuard() {
	for _, pid := range h.ownPids() {
		if pid != h.node.Load().Process.Pid {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have just ended
		}
	}
}

func (h *host) sample() {
	usage := record.Usage{Pid: h.node.Load().Process.Pid, Spared: h.spared, Throttled: h.cgroup.throttled()}
	for _, pid := range h.ownPids() {
		descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)) // it may have just ended
		usage.Descriptors += int64(len(descriptors))
		usage.Memory += figure(fmt.Sprintf("/proc/%d/status", pid), "RssAnon:") << 10
	}
	files, _ := os.ReadDir(filepath.Join(h.lab.dir, dataDir(h.name))) // a client has none
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			usage.Disk += info.Size()
		}
	}
	h.lab.records.Add(record.Record{Kind: record.Sample, Host: h.name, Usage: &usage})
}
