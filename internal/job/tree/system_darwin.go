package tree

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// macOS has no subreapers, so a tree is the command's process group, and no signal tells of an orphan's end.
const orphanPoll = 5 * time.Millisecond

func adoptOrphans() error { return nil }

func foregroundGroup() int { return 0 }

func commandAttributes(int) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// Stdin returns what a command in the foreground reads. Reading a terminal from its own process
// group would stop it, so what is typed goes through a pipe.
var Stdin = sync.OnceValue(func() *os.File {
	if _, err := unix.IoctlGetTermios(syscall.Stdin, unix.TIOCGETA); err != nil {
		return os.Stdin
	}
	typed, relay, err := os.Pipe()
	if err != nil {
		return os.Stdin
	}
	// With SIGTTIN ignored, reading from the background fails instead of stopping the process.
	signal.Ignore(syscall.SIGTTIN)
	go func() {
		defer relay.Close()
		for buffer := make([]byte, 4096); ; {
			size, err := os.Stdin.Read(buffer)
			if errors.Is(err, syscall.EIO) {
				time.Sleep(200 * time.Millisecond) // until fg
			} else if err != nil {
				return
			}
			if _, err := relay.Write(buffer[:size]); err != nil {
				return
			}
		}
	}()
	return typed
})

// strays returns the process group, if it still has a member.
func strays(target int) []int {
	if target == 0 || syscall.Kill(target, 0) != nil {
		return nil
	}
	return []int{target}
}

func withDescendants(found []int) []int { return found }

func children(int) []int { return nil }

func isZombie(int) bool { return false }

type lineage struct{}

func (lineage) begin(*Tree)         {}
func (lineage) end(*Tree)           {}
func (lineage) claim(int, *Tree)    {}
func (lineage) forget(int)          {}
func (lineage) list(bool) offspring { return offspring{} }

type offspring struct{}

func (offspring) of(t *Tree) []int { return strays(t.Target()) }

// tripwires only remembers the process group here. Nothing kills it if this process dies.
type tripwires struct{ target atomic.Int64 }

func (t *tripwires) add(target int) { t.target.Store(int64(target)) }
func (t *tripwires) close()         { t.target.Store(0) }
func (t *tripwires) trip()          { signalAll(strays(int(t.target.Load())), syscall.SIGKILL) }

func (*Forest) scanForever() {}

// Brace has nothing to do on macOS.
func (*Tree) Brace(time.Duration) {}
