//go:build linux

package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caucus/caucus/bench/internal/netlab"
)

// process is a node's main process.
type process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// spawn starts argv in node i's namespace, with its output in the file log.
func spawn(n *netlab.Net, i int, argv []string, log string) (*process, error) {
	out, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = out, out
	// Other variables could redirect traffic to a proxy, or change a system's defaults.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	// A session of its own spares a node's children the SIGHUP that the kernel sends to an orphaned
	// process group.
	cmd.SysProcAttr = &unix.SysProcAttr{Setsid: true, Pdeathsig: unix.SIGKILL}
	if err := n.Do(i, cmd.Start); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, log: log, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // exited reports how it ended
		close(p.done)
	}()
	return p, nil
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.done
}

// exited returns nil while the process runs, then how it ended.
func (p *process) exited() error {
	select {
	case <-p.done:
		out, _ := os.ReadFile(p.log)
		return fmt.Errorf("%s; its log ends %q", p.cmd.ProcessState, out[max(0, len(out)-300):])
	default:
		return nil
	}
}

// Usage is what processes have used.
type Usage struct {
	CPU      time.Duration
	Resident int64 // bytes
}

// Add counts one more process.
func (u *Usage) Add(pid int) error {
	var cpu unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &cpu); err != nil { // as clock_getcpuclockid(3)
		return err
	}
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return err
	}
	var size, pages int64
	_, err = fmt.Sscan(string(statm), &size, &pages)
	u.CPU += time.Duration(cpu.Nano())
	u.Resident += pages * int64(os.Getpagesize())
	return err
}
