//go:build linux || darwin

package tree

import (
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"
)

// zombieAge is how long a child that has ended is left for whoever started it to wait for. The
// process may start children of its own, such as the credential plugins of Kubernetes's client.
const zombieAge = 500 * time.Millisecond

// Reaper adopts the orphans below the calling process: the trees of a forest whose process has
// died and, in a container's first process, every orphan of the container.
type Reaper struct {
	inherited []int // the children that the process began with
}

// NewReaper returns the process's one Reaper.
var NewReaper = sync.OnceValues(func() (*Reaper, error) {
	if err := adoptOrphans(); err != nil {
		return nil, err
	}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	go func() {
		for ; ; <-exits {
			zombies := slices.DeleteFunc(children(os.Getpid()), func(pid int) bool { return !isZombie(pid) })
			time.Sleep(zombieAge)
			reapAll(zombies)
		}
	}()
	return &Reaper{children(os.Getpid())}, nil
})

// KillOrphans returns when nothing is left of a forest whose process has died. The targets are its trees'.
func (r *Reaper) KillOrphans(targets []int) {
	var orphans []int
	killUntil(func() bool {
		reapAll(orphans)
		orphans = slices.DeleteFunc(children(os.Getpid()), func(pid int) bool { return slices.Contains(r.inherited, pid) })
		for _, target := range targets {
			orphans = append(orphans, strays(target)...)
		}
		return len(orphans) == 0
	}, func() { signalAll(withDescendants(orphans), syscall.SIGKILL) }, nil)
}

func reapAll(pids []int) {
	for _, pid := range pids {
		_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil) // someone else may have
	}
}
