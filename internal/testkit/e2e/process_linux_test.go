package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// process is one run of a node.
type process struct {
	c     *cluster
	cmd   *exec.Cmd
	ended chan struct{}
}

// launch starts cmd, with its output in the file NAME.log.
func (c *cluster) launch(name string, cmd *exec.Cmd) *process {
	c.Helper()
	log, err := os.OpenFile(c.path(name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	c.must(err)
	defer log.Close()
	cmd.Stdout = log
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	if through := c.through[name]; through != nil {
		cmd.Path, cmd.Args = c.program(through[0]), slices.Concat(through, cmd.Args)
	}
	c.must(cmd.Start())
	p := &process{c, cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the status tells
		close(p.ended)
	}()
	c.nodes[name], c.started = p, append(c.started, p)
	return p
}

func (p *process) signal(s syscall.Signal) {
	p.c.Helper()
	p.c.must(p.cmd.Process.Signal(s))
}

func (p *process) expectExit(want int) {
	p.c.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.c.Fatalf("%v did not exit", p.cmd.Args)
	}
	if got := p.cmd.ProcessState.ExitCode(); got != want {
		p.c.Errorf("%v exited with %d, want %d", p.cmd.Args, got, want)
	}
}

func (p *process) stop() {
	p.c.Helper()
	p.signal(syscall.SIGTERM)
	p.expectExit(0)
}

// pause returns once every thread has stopped.
func (p *process) pause() {
	p.c.Helper()
	p.signal(syscall.SIGSTOP)
	p.c.eventually("the process to stop", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", p.cmd.Process.Pid))
		return !slices.ContainsFunc(threads, func(path string) bool {
			stat, _ := os.ReadFile(path)
			return !strings.Contains(string(stat), ") T ")
		})
	})
}

func (p *process) kill() {
	p.c.Helper()
	p.signal(syscall.SIGKILL)
	p.expectExit(-1)
}

// alive is false for a zombie, which a container's init may never reap.
func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}
