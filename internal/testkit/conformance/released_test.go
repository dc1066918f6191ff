package conformance

import (
	"bufio"
	"os/exec"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/testkit/testserver"
)

// released is a candidate that runs the last release's binary. Its command prints the time again and again.
type released struct {
	link        *testserver.Proxy
	first, last atomic.Int64 // the times printed
	exited      chan struct{}
}

// startReleased takes the flags with which to reach the server at an address.
func (g *group) startReleased(name string, flags func(address string) []string) *released {
	if runtime.GOOS != "linux" {
		g.t.Skip("the command needs GNU date")
	}
	r := &released{link: testserver.NewProxy(g.t, g.server), exited: make(chan struct{})}
	args := append([]string{"run", "--name", name, "--cluster", g.cluster, "--lease", g.lease.String()}, flags(r.link.Address)...)
	process := exec.CommandContext(g.t.Context(), testserver.Released(g.t), append(args, "--", "sh", "-c", "while date +%s%N; do sleep 0.1; done")...)
	output, err := process.StdoutPipe()
	must(g.t, err)
	process.Stderr = g.t.Output()
	must(g.t, process.Start())
	go func() {
		defer close(r.exited)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if at, err := strconv.ParseInt(lines.Text(), 10, 64); err == nil {
				r.first.CompareAndSwap(0, at)
				r.last.Store(at)
			}
		}
		_ = process.Wait() // it is killed when the test ends
	}()
	g.t.Cleanup(func() { <-r.exited })
	return r
}

// takeOverFromReleased checks that a new node follows a released one while it lives, and then succeeds it.
func takeOverFromReleased(t *testing.T, g *group, flags func(string) []string) *term {
	old := g.startReleased("old", flags)
	eventually(t, "the released binary leads", func() bool {
		select {
		case <-old.exited: // it gives up on its server by real time, which a stall of the host uses up
			old = g.startReleased("old", flags)
		default:
		}
		return old.first.Load() != 0
	})
	g.candidates("new")
	eventually(t, "the new node names the old", func() bool { return g.members["new"].Leader().Leader == "old" })
	if time.Sleep(g.lease + time.Second); len(g.terms) > 0 {
		t.Fatal("the new node took the lead from a live holder")
	}
	old.link.Cut()
	term := g.nextOf("new")
	old.link.Heal()
	g.stays(term, g.lease+time.Second)
	if last := time.Unix(0, old.last.Load()); last.After(term.date) {
		t.Errorf("the released binary acted %v into the new term", last.Sub(term.date))
	}
	return term
}

func releasedOnEtcd(t *testing.T, server *testserver.Etcd) {
	flags := func(address string) []string { return []string{"--engine", "etcd", "--endpoints", address} }
	g := newGroup(t, etcdBackend(server)).onRealTime()
	term := takeOverFromReleased(t, g, flags)
	// The new holder does not write while it is idle, so the old binary must not be able to read its record.
	late := g.startReleased("late", flags)
	receive(t, "the released binary to give up", late.exited)
	if g.stays(term, 0); late.first.Load() != 0 {
		t.Error("the released binary led beside the new one")
	}
}

func releasedOnKubernetes(t *testing.T, s apiServer) {
	flags := func(address string) []string {
		through := *s.Kube
		through.Address = address
		return []string{"--engine", "kube", "--namespace", namespace, "--kubeconfig", through.Kubeconfig(t, testserver.Admin)}
	}
	together(t, map[string]func(*testing.T){
		"OldThenNew": func(t *testing.T) { takeOverFromReleased(t, newGroup(t, s.backend()).onRealTime(), flags) },
		"NewThenOld": func(t *testing.T) {
			g := newGroup(t, s.backend()).onRealTime()
			g.candidates("new")
			term := g.nextOf("new")
			old := g.startReleased("old", flags)
			g.stays(term, g.lease+time.Second)
			g.cut("new")
			var lastValid time.Time
			for now := time.Now(); term.Valid(); now = time.Now() {
				lastValid = now
				time.Sleep(time.Millisecond)
			}
			eventually(t, "the released binary leads", func() bool { return old.first.Load() != 0 })
			if first := time.Unix(0, old.first.Load()); first.Before(lastValid) {
				t.Errorf("the released binary began %v before the new term ended", lastValid.Sub(first))
			}
		},
	})
}
