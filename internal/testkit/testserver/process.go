// Package testserver starts real etcd, Kubernetes and PostgreSQL servers on loopback, for tests. Each is
// stopped when its test ends. A test whose program is missing is skipped, or fails if
// CAUCUS_TEST_ALL is 1.
package testserver

import (
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"
)

// startWithin allows for a machine that is very busy.
const startWithin = 90 * time.Second

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// portsGiven has each port that FreeAddress has tried. One that nothing listens on yet may be spoken for.
var portsGiven sync.Map

// FreeAddress returns a loopback address that nothing listens on, and that it has not returned before. Its
// port is below those that systems give to outgoing connections, so it stays free while a server restarts.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for range 100 {
		port := 11000 + rand.IntN(21000)
		if _, given := portsGiven.LoadOrStore(port, true); given {
			continue
		}
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
		if listener, err := net.Listen("tcp", address); err == nil {
			must(t, listener.Close())
			return address
		}
	}
	t.Fatal("no free port on loopback")
	return ""
}

// Process is a server that a test may stop, restart and pause.
type Process struct {
	t      testing.TB
	argv   []string
	env    []string
	log    string
	cmd    *exec.Cmd
	exited chan struct{}

	unprivileged bool // it refuses to run as root
}

func startProcess(t testing.TB, argv, env []string) *Process {
	t.Helper()
	return (&Process{t: t, argv: argv, env: env}).launch()
}

func (p *Process) launch() *Process {
	p.t.Helper()
	p.log = filepath.Join(p.t.TempDir(), "log")
	p.Start()
	p.t.Cleanup(p.Stop)
	return p
}

// Start runs a stopped server again, with its data and addresses. It does not wait for it.
func (p *Process) Start() {
	p.t.Helper()
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(p.t, err)
	defer log.Close()
	cmd, exited := exec.Command(p.argv[0], p.argv[1:]...), make(chan struct{})
	// The server sees none of the caller's ETCD_* or proxy variables.
	cmd.Env = append([]string{"ETCD_UNSUPPORTED_ARCH=arm64"}, p.env...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, dieWithParent()
	if p.unprivileged {
		dropRoot(cmd)
	}
	must(p.t, cmd.Start())
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // it is always killed
		close(exited)
	}()
}

// Stop kills the server.
func (p *Process) Stop() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// Pause freezes the server, with its connections open.
func (p *Process) Pause() { Pause(p.t, p.cmd.Process) }

// Resume undoes Pause.
func (p *Process) Resume() { Resume(p.t, p.cmd.Process) }

func (p *Process) await(ready func() error) {
	p.t.Helper()
	for deadline := time.Now().Add(startWithin); ; {
		err := ready()
		if err == nil {
			return
		}
		select {
		case <-time.After(50 * time.Millisecond):
			if time.Now().Before(deadline) {
				continue
			}
		case <-p.exited:
		}
		log, _ := os.ReadFile(p.log)
		p.t.Fatalf("%s is not ready: %v; its log ends:\n%s", p.argv[0], err, log[max(0, len(log)-3000):])
	}
}
