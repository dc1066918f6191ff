//go:build linux || darwin

package guard

import (
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh"
)

// A process that was started as a guard never reaches main. Entering here spares it the
// initialization of the heaviest packages, and lets any binary be its own guard.
func init() {
	if len(os.Args) != 2 || os.Args[1] != guardArgument || !mayGuard() {
		return
	}
	// This goroutine is tied to the first thread, which makes every wake-up cost a second one.
	go func() {
		if err := beGuard(); err != nil {
			fmt.Fprintln(os.Stderr, "caucus: guard:", err)
			os.Exit(1)
		}
		os.Exit(0)
	}()
	select {}
}

// mayGuard is false in a privileged program, since a guard runs whatever it is told to. The caucus
// command does that anyway.
func mayGuard() bool {
	if !privileged() {
		return true
	}
	build, ok := debug.ReadBuildInfo()
	return ok && build.Path == "github.com/caucus/caucus/cmd/caucus"
}

func beGuard() error {
	caller := os.Getppid()
	outlastSignals()
	nameGuard()
	if err := closeInherited(); err != nil {
		return err
	}
	memory, err := mapShared(sharedFD)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	reports := gob.NewEncoder(os.NewFile(reportsFD, "reports"))
	// Without O_NONBLOCK a thread would sit in the read, and have to find another to hand each order to.
	if err := syscall.SetNonblock(ordersFD, true); err != nil {
		return err
	}
	last := serve(memory, receive[order](os.NewFile(ordersFD, "orders")), func(r report) {
		mu.Lock()
		defer mu.Unlock()
		_ = reports.Encode(r) // with nobody to hear it, the orders end too
	})
	if len(last.Members) == 0 || !died(caller) {
		return nil
	}
	// Whoever reads the caller's output should see it end now.
	_, _, _ = os.Stdin.Close(), os.Stdout.Close(), os.Stderr.Close()
	for left := memory.reserved.get().Sub(clock.Now()); left > 0; left = memory.reserved.get().Sub(clock.Now()) {
		time.Sleep(left)
	}
	for _, pause := range proofPauses {
		time.Sleep(pause)
		_ = mesh.SendCrashProof(last.Members, last.Value) // without it, the members wait out the lease
	}
	return nil
}

// proofPauses spreads the copies of the proof over a second, since any of them may be lost.
var proofPauses = []time.Duration{0, 10 * time.Millisecond, 40 * time.Millisecond, 200 * time.Millisecond, 750 * time.Millisecond}

// died reports whether the caller has ended, as it soon has if its death is what closed the pipe.
// A caller that closed it in some other way may still be acting.
func died(caller int) bool {
	for began := time.Now(); os.Getppid() == caller; time.Sleep(50*time.Microsecond + time.Since(began)/4) {
		if time.Since(began) > 10*time.Second {
			return false
		}
	}
	return true
}

// outlastSignals catches what would end or stop the guard. Ignoring would pass on to the command.
func outlastSignals() {
	unheard := make(chan os.Signal, 1)
	for _, s := range []os.Signal{
		syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE,
		syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU,
	} {
		if !signal.Ignored(s) { // as under nohup, which is meant for the command too
			signal.Notify(unheard, s)
		}
	}
}

// closeInherited keeps the guard's own descriptors from commands, and closes any that the user's
// shell left open, such as a lock or the pipe that a secret came through.
func closeInherited() error {
	dir, err := os.Open(descriptorDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	// On macOS, os.ReadDir would stat each descriptor, and that fails for the runtime's own kqueue.
	open, err := dir.Readdirnames(0)
	for _, name := range open {
		switch fd, _ := strconv.Atoi(name); {
		case fd > sharedFD:
			// Whatever this process opened itself is marked close-on-exec.
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				_ = syscall.Close(fd)
			}
		case fd > syscall.Stderr:
			syscall.CloseOnExec(fd)
		}
	}
	return err
}
