//go:build linux || darwin

package child

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// A process that was started as a guard never reaches main. Entering here spares it the
// initialization of the heaviest packages, and lets any binary that runs commands be its own guard.
func init() {
	if len(os.Args) != 2 || os.Args[1] != guardArgument {
		return
	}
	if err := beGuard(); err != nil {
		fmt.Fprintln(os.Stderr, "caucus: guard:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// beGuard starts and kills trees as ordered, until the process that started it has gone.
func beGuard() error {
	runtime.LockOSThread() // a command dies with the thread that forked it
	outlastSignals()
	if err := errors.Join(adoptOrphans(), hideDescriptors()); err != nil {
		return err
	}
	nameGuard()
	shared, _, err := mapFuse(os.NewFile(fuseFD, "fuse"))
	if err != nil {
		return err
	}
	g := guard{
		fuse:    shared,
		orders:  receive[order](os.NewFile(ordersFD, "orders")),
		reports: gob.NewEncoder(os.NewFile(reportsFD, "reports")),
		exits:   make(chan os.Signal, 1),
	}
	signal.Notify(g.exits, syscall.SIGCHLD)
	<-g.orders
	g.report(report{})
	for next := range g.orders {
		if next.Start != nil { // a stop may cross with the end of its tree
			g.report(g.run(next.Start))
		}
	}
	return nil
}

// outlastSignals catches what would end or stop the guard. Ignoring would pass on to the command.
func outlastSignals() {
	unheard := make(chan os.Signal, 1)
	for _, s := range []os.Signal{
		syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT,
		syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU,
	} {
		if !signal.Ignored(s) { // as under nohup, which is meant for the command too
			signal.Notify(unheard, s)
		}
	}
}

// hideDescriptors keeps from the command the guard's own descriptors, and any that the user's shell
// left open, such as the pipe that a secret came through.
func hideDescriptors() error {
	dir, err := os.Open(descriptorDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	open, err := dir.Readdirnames(0)
	for _, name := range open {
		if fd, _ := strconv.Atoi(name); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}

type guard struct {
	fuse    *fuse
	orders  <-chan order
	reports *gob.Encoder
	exits   chan os.Signal
}

func (g *guard) report(r report) {
	_ = g.reports.Encode(r) // with nobody to hear it, the orders end too
}

// run returns when nothing is left of the tree.
func (g *guard) run(l *launch) report {
	if g.fuse.burnt() {
		return report{Ended: true, Expired: true}
	}
	pid, err := syscall.ForkExec(l.Path, l.Args, &syscall.ProcAttr{
		Env: l.Env, Files: []uintptr{0, 1, 2}, Sys: commandAttributes(l.OwnGroup),
	})
	if err != nil {
		errno := syscall.EINVAL
		errors.As(err, &errno)
		return report{Ended: true, Errno: errno}
	}
	g.report(report{PID: pid})
	t := &tree{root: pid, asked: map[int]bool{}}
	expired := g.await(t, l.Grace)
	killUntil(func() bool { return !t.reap() }, func() { killTree(os.Getpid(), pid) }, g.exits)
	return report{Ended: true, Expired: expired, Status: t.exitStatus()}
}

// await returns when whatever remains of the tree must be killed.
func (g *guard) await(t *tree, grace time.Duration) (expired bool) {
	burnt, cancel := g.fuse.watch()
	defer cancel()
	var graceOver, recheck <-chan time.Time
	for {
		select {
		case <-burnt:
			return true
		case <-graceOver:
			return false
		case _, supervised := <-g.orders:
			if !supervised {
				return false
			}
			graceOver = time.After(grace)
			t.ask(members(os.Getpid(), t.root))
			continue
		case <-g.exits:
		case <-recheck:
		}
		if !t.reap() {
			return false
		}
		if t.rootEnded {
			// A command that exits has finished. One that SIGTERM just felled is mostly a wrapper,
			// such as sh -c, and the work below it still deserves the grace.
			if graceOver == nil || !t.status.Signaled() {
				return false
			}
			t.ask(children(os.Getpid()))        // any that were forked as the signal went round
			recheck = time.After(minKillMargin) // on macOS no signal tells of an orphan's end
		}
	}
}
