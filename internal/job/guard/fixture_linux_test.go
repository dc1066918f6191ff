package guard

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/job/tree"
	"github.com/caucus/caucus/internal/testkit/testserver"
)

// hardTree has a child, a grandchild and an orphan in its own session, all deaf to SIGTERM.
const hardTree = `trap '' TERM
sh -c 'sleep 600 & echo $! >> pids; wait' & echo $! >> pids
(setsid sleep 600 & echo $! >> pids)
echo $$ >> pids
wait`

// fixture is a guard, and a directory that its commands run in. A process has one guard at a time,
// so these tests do not run in parallel.
type fixture struct {
	testing.TB
	*Guard
	dir string
}

func newFixture(t testing.TB) fixture {
	t.Helper()
	g, err := Start(Options{Commands: true, Env: []string{"GORACE=atexit_sleep_ms=0"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return fixture{t, g, ""}.elsewhere(t)
}

// elsewhere returns the same guard with a new directory.
func (f fixture) elsewhere(t testing.TB) fixture { return fixture{t, f.Guard, t.TempDir()} }

func (f fixture) script(text string) *tree.Command {
	return &tree.Command{Path: "/bin/sh", Args: []string{"sh", "-c", `cd "$0"; ` + text, f.dir}, Env: os.Environ()}
}

// grown reports whether all of hardTree has started.
func (f fixture) grown() bool { return len(f.words("pids")) == 4 }

// withTimeToGrow repeats a test with ever longer spans, until hardTree has had time to start in one.
func (f fixture) withTimeToGrow(test func(f fixture, span time.Duration)) {
	for span := 250 * time.Millisecond; span < 20*time.Second; span *= 2 {
		attempt := f.elsewhere(f.TB)
		if test(attempt, span); attempt.grown() {
			return
		}
	}
	f.Error("the tree never started in full")
}

func longTerm() Lease { return For(time.Minute) }

// renewals is a lease that is renewed at once, for each of its leases in turn.
type renewals struct {
	next  []Lease
	asked bool
}

func (r *renewals) Remaining() time.Duration {
	return r.next[0].Remaining()
}

func (r *renewals) Renewed() <-chan struct{} {
	if r.asked {
		r.next = r.next[1:]
	}
	r.asked = true
	renewed := make(chan struct{})
	if len(r.next) > 1 {
		close(renewed)
	}
	return renewed
}

type ending struct {
	Result
	err error
}

// start runs the plan, and returns what asks it to stop.
func (f fixture) start(lease Lease, plan Plan) (ended <-chan ending, stop func()) {
	ctx, stop := context.WithCancel(f.Context())
	endings := make(chan ending, 1)
	go func() {
		result, err := f.Run(ctx, lease, plan)
		endings <- ending{result, err}
	}()
	return endings, stop
}

// startHung starts a command that hangs as it is executed, and would then write to the file log.
// The test fails if it has lasted until the hang ended by itself.
func (f fixture) startHung(lease Lease) (ended <-chan ending, stop func()) {
	f.Helper()
	script := testserver.NewHungScript(f, `echo started >> "$1"/log`)
	f.Cleanup(func() {
		if _, err := os.OpenFile(script.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0); !errors.Is(err, syscall.EWOULDBLOCK) {
			f.Errorf("the test waited out the hang (%v)", err)
		}
	})
	ended, stop = f.start(lease, Plan{Work: &tree.Command{Path: script.Path, Args: []string{"held", f.dir}}})
	for ; len(ended) == 0; time.Sleep(2 * time.Millisecond) {
		if script.Awaited() {
			return ended, stop
		}
	}
	f.Fatalf("the command did not hang: %+v", <-ended)
	return nil, nil
}

func (f fixture) run(plan Plan) ending {
	ended, _ := f.start(longTerm(), plan)
	return f.finish(ended, nil)
}

func (f fixture) words(file string) []string {
	data, _ := os.ReadFile(filepath.Join(f.dir, file))
	return strings.Fields(string(data))
}

func (f fixture) await(file string, words int) {
	f.Helper()
	for limit := time.Now().Add(30 * time.Second); len(f.words(file)) < words; time.Sleep(2 * time.Millisecond) {
		if time.Now().After(limit) {
			f.Fatalf("%s holds %q, want %d words", file, f.words(file), words)
		}
	}
}

func (f fixture) pid(file string) int {
	f.await(file, 1)
	pid, _ := strconv.Atoi(f.words(file)[0])
	return pid
}

// finish waits for a plan, and checks that every process in the file pids is dead and reaped.
func (f fixture) finish(ended <-chan ending, err error) ending {
	f.Helper()
	got := <-ended
	if !errors.Is(got.err, err) {
		f.Errorf("the plan ended with %v, want %v", got.err, err)
	}
	if alive := f.alive(); len(alive) > 0 {
		f.Errorf("processes %v outlived the plan", alive)
	}
	return got
}

func (f fixture) alive() (pids []string) {
	for _, pid := range f.words("pids") {
		if _, err := os.Stat("/proc/" + pid); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (f fixture) expectWords(file, want string) {
	f.Helper()
	if got := strings.Join(f.words(file), " "); got != want {
		f.Errorf("%s holds %q, want %q", file, got, want)
	}
}
