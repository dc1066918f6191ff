package child

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// hardTree has a child, a grandchild and an orphan in its own session, all deaf to SIGTERM.
const hardTree = `trap '' TERM
sh -c 'sleep 600 & echo $! >> pids; wait' & echo $! >> pids
(setsid sleep 600 & echo $! >> pids)
echo $$ >> pids
wait`

type fixture struct {
	testing.TB
	*Runner
	dir string
}

func prepare(t testing.TB, script string, grace time.Duration) fixture {
	t.Helper()
	s, err := NewSupervisor()
	if err != nil {
		t.Fatal(err)
	}
	return prepareUnder(t, s, script, grace)
}

func prepareUnder(t testing.TB, s *Supervisor, script string, grace time.Duration) fixture {
	t.Helper()
	dir := t.TempDir()
	r, err := s.Prepare(Command{Args: []string{"sh", "-c", `cd "$0"; ` + script, dir}, Env: os.Environ(), Grace: grace})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return fixture{t, r, dir}
}

func longTerm() Lease { return For(time.Minute) }

// renewals is a lease that is renewed at once, for each of its leases in turn.
type renewals struct{ next []Lease }

func (r *renewals) Remaining() time.Duration {
	lease := r.next[0]
	r.next = r.next[1:]
	return lease.Remaining()
}

func (r *renewals) Renewed() <-chan struct{} {
	renewed := make(chan struct{})
	if len(r.next) > 1 {
		close(renewed)
	}
	return renewed
}

type outcome struct {
	status int
	err    error
}

func (f fixture) start(ctx context.Context, lease Lease, env ...string) <-chan outcome {
	ended := make(chan outcome, 1)
	go func() {
		status, err := f.Run(ctx, lease, env...)
		ended <- outcome{status, err}
	}()
	return ended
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

// expect checks how a run ended, and that every process in the file pids is dead and reaped.
func (f fixture) expect(ended <-chan outcome, status int, err error) {
	f.Helper()
	if got := <-ended; got.status != status || !errors.Is(got.err, err) {
		f.Errorf("the run ended with %d, %v; want %d, %v", got.status, got.err, status, err)
	}
	for _, pid := range f.words("pids") {
		if _, err := os.Stat("/proc/" + pid); err == nil {
			f.Errorf("process %s outlived the run", pid)
		}
	}
}

func TestExitStatus(t *testing.T) {
	f := prepare(t, `sleep 600 & echo $! >> pids; eval "$END"`, 0)
	for end, want := range map[string]int{"exit 0": 0, "exit 7": 7, "kill -USR1 $$": 128 + int(syscall.SIGUSR1), "kill 0": 143} {
		f.expect(f.start(t.Context(), longTerm(), "END="+end), want, nil)
	}
}

func TestCommandsThatCannotStart(t *testing.T) {
	s, _ := NewSupervisor()
	for name, c := range map[string]struct {
		text string
		mode os.FileMode
		want int
	}{
		"missing":        {want: 127},
		"no interpreter": {"#!/nowhere\n", 0o700, 127},
		"not executable": {"#!/bin/sh\n", 0o600, 126},
		"not a program":  {"hello\n", 0o700, 126},
	} {
		path := filepath.Join(t.TempDir(), "job")
		if c.text != "" {
			if err := os.WriteFile(path, []byte(c.text), c.mode); err != nil {
				t.Fatal(err)
			}
		}
		r, err := s.Prepare(Command{Args: []string{path}})
		if err == nil {
			_, err = r.Run(t.Context(), longTerm())
			r.Close()
		}
		if failure, ok := errors.AsType[*StartError](err); !ok || failure.Status() != c.want {
			t.Errorf("%s: got %v, want status %d", name, err, c.want)
		}
	}
}

func TestNothingStartsAfterTheDeadline(t *testing.T) {
	f := prepare(t, "echo started > log", 0)
	f.fuse.light(For(0))
	f.guard.order(order{Start: &launch{Path: f.path, Args: f.command.Args}})
	if first := <-f.guard.reports; !first.Expired || first.PID != 0 {
		t.Errorf("the guard reported %+v", first)
	}
}

func TestTreeIsKilledWhenRenewalsStop(t *testing.T) {
	f := prepare(t, hardTree, time.Hour)
	short, long := For(time.Second), For(1500*time.Millisecond)
	ended := f.start(t.Context(), &renewals{[]Lease{short, long, short}}) // the last takes nothing back
	f.await("pids", 4)
	f.expect(ended, 0, ErrExpired)
	if early := long.Remaining(); early > 100*time.Millisecond {
		t.Errorf("killed %v before the deadline", early)
	}
}

func TestStop(t *testing.T) {
	const polite = `trap "sleep 0.1; echo done > log; exit 3" TERM; echo $$ >> pids; while :; do sleep 0.01; done`
	for name, c := range map[string]struct {
		script            string
		processes, status int
		grace             time.Duration
		finishes          bool
	}{
		"a command has time to finish": {polite, 1, 3, time.Hour, true},
		"so has work under a wrapper":  {"sh -c '" + polite + "'; :", 1, 143, time.Hour, true},
		"a deaf tree has the grace":    {hardTree, 4, 137, 50 * time.Millisecond, false},
		"leftovers are not waited for": {`trap 'exit 0' TERM; sh -c 'trap "" TERM; echo $$ >> pids; exec sleep 600' & while :; do wait; done`, 1, 0, time.Hour, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := prepare(t, c.script, c.grace)
			ctx, stop := context.WithCancel(t.Context())
			ended := f.start(ctx, longTerm())
			f.await("pids", c.processes)
			stop()
			f.expect(ended, c.status, nil)
			if finished := len(f.words("log")) > 0; finished != c.finishes {
				t.Errorf("finished: %v", finished)
			}
		})
	}
}

func TestTreeThatKeepsForkingIsKilled(t *testing.T) {
	f := prepare(t, `trap '' TERM; export HOP='echo >> hops 1; [ -e hops ] && setsid sh -c "$HOP" &'; sh -c "$HOP"; sleep 600`, 0)
	ctx, stop := context.WithCancel(t.Context())
	ended := f.start(ctx, longTerm())
	f.await("hops", 20)
	stop()
	f.expect(ended, 137, nil)
	if left := descendants(f.guard.pid); len(left) > 0 {
		t.Errorf("%v remain", left)
	}
}

func TestGuardOutlastsSignals(t *testing.T) {
	f := prepare(t, "echo $$ >> pids; until [ -e go ]; do sleep 0.01; done; exit 5", 0)
	guard := f.guard.pid
	ended := f.start(t.Context(), longTerm())
	f.await("pids", 1)
	for _, s := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGSTOP} {
		if err := syscall.Kill(guard, s); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(filepath.Join(f.dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	f.expect(ended, 5, nil)
}

func TestLosingAGuardKillsItsTreeAndNoOther(t *testing.T) {
	f := prepare(t, hardTree, 0)
	other := prepareUnder(t, f.supervisor, "echo $$ >> pids; exec sleep 600", time.Hour)
	ctx, stop := context.WithCancel(t.Context())
	otherEnded := other.start(ctx, longTerm())
	other.await("pids", 1)
	for round := 1; round <= 2; round++ {
		if err := f.Ready(); err != nil {
			t.Fatal(err)
		}
		guard := f.guard.pid
		ended := f.start(t.Context(), longTerm())
		f.await("pids", 4*round)
		killAll([]int{guard})
		f.expect(ended, 0, ErrGuardLost)
	}
	stop()
	other.expect(otherEnded, 143, nil)
}

func TestCommandInheritsNoStrayDescriptor(t *testing.T) {
	stray, err := syscall.Open(os.DevNull, syscall.O_RDONLY, 0) // stays open across exec
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(stray)
	f := prepare(t, `exec > open; ls /proc/$$/fd; :`, 0)
	f.expect(f.start(t.Context(), longTerm()), 0, nil)
	if open := f.words("open"); !slices.Equal(open, []string{"0", "1", "2"}) {
		t.Errorf("open descriptors: %v", open)
	}
}

func TestBothWaysOfListingChildrenFindOne(t *testing.T) {
	sleeper := exec.CommandContext(t.Context(), "sleep", "600")
	if err := sleeper.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() }()
	for _, found := range [][]int{children(os.Getpid()), scanParents()[os.Getpid()]} {
		if !slices.Equal(found, []int{sleeper.Process.Pid}) {
			t.Errorf("found %v, want %d", found, sleeper.Process.Pid)
		}
	}
}

// BenchmarkRun is a whole term of a command that does nothing. BenchmarkExec is its floor.
func BenchmarkRun(b *testing.B) {
	f := prepare(b, "", 0)
	for b.Loop() {
		if _, err := f.Run(b.Context(), longTerm()); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkExec(b *testing.B) {
	for b.Loop() {
		if err := exec.CommandContext(b.Context(), "/bin/sh", "-c", "cd /").Run(); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkKill is the time to be rid of a tree, which the kill margin must cover.
func BenchmarkKill(b *testing.B) {
	for _, size := range []int{1, 100} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			f := prepare(b, fmt.Sprintf(`trap '' TERM; for i in $(seq %d); do sleep 600 & done; echo 1 >> up; wait`, size), 0)
			for round := 1; b.Loop(); round++ {
				b.StopTimer()
				ctx, stop := context.WithCancel(b.Context())
				ended := f.start(ctx, longTerm())
				f.await("up", round)
				time.Sleep(50 * time.Millisecond)
				b.StartTimer()
				stop()
				f.expect(ended, 137, nil)
			}
		})
	}
}
