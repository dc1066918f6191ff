package guard

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/job/tree"
)

func TestExitStatus(t *testing.T) {
	f := newFixture(t)
	for script, want := range map[string]tree.Exit{
		"exit 0":                               {},
		"exit 7":                               {Status: 7},
		"kill -USR1 $$":                        {Status: 128 + int(syscall.SIGUSR1), Signaled: true},
		"sleep 600 & echo $! >> pids":          {Leftovers: true},
		"(setsid sleep 600 & echo $! >> pids)": {Leftovers: true},
	} {
		if got := f.run(Plan{Work: f.script(script)}); got.Work != (Outcome{Exit: want}) {
			t.Errorf("%s: got %+v, want %+v", script, got.Work, want)
		}
	}
}

func TestCommandsThatCannotStart(t *testing.T) {
	f := newFixture(t)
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
		command, err := Find(tree.Command{Args: []string{path}})
		if err == nil {
			err = &StartError{path, f.run(Plan{Work: command}).Work.Errno}
		}
		if failure, ok := errors.AsType[*StartError](err); !ok || failure.Status() != c.want || errors.Is(err, syscall.Errno(0)) {
			t.Errorf("%s: got %v, want status %d", name, err, c.want)
		}
	}
}

func TestNothingStartsAfterTheDeadline(t *testing.T) {
	f := newFixture(t)
	mark := f.script("echo started >> log")
	ended, _ := f.start(For(time.Second), Plan{Gain: mark, Work: mark, Loss: mark, Margin: time.Second})
	if got := f.finish(ended, nil); !got.Work.Expired {
		t.Errorf("got %+v", got)
	}
	f.expectWords("log", "")
}

func TestTreeIsKilledWhenRenewalsStop(t *testing.T) {
	newFixture(t).withTimeToGrow(func(f fixture, span time.Duration) {
		short, long := For(span), For(2*span)
		ended, _ := f.start(&renewals{next: []Lease{short, long, short}}, Plan{Work: f.script(hardTree)}) // the last takes nothing back
		if got := f.finish(ended, nil); !got.Work.Expired || f.grown() && long.Remaining() > 0 {
			t.Errorf("got %+v, %v before the deadline", got, long.Remaining())
		}
	})
}

// cutLease lasts until it is cut.
type cutLease struct{ cut atomic.Bool }

func (*cutLease) Renewed() <-chan struct{} { return nil }

func (l *cutLease) Remaining() time.Duration {
	if l.cut.Load() {
		return 0
	}
	return time.Hour
}

func TestTreeIsKilledAtOnceWhenItsLeaseIsCut(t *testing.T) {
	f, lease := newFixture(t), new(cutLease)
	ended, stop := f.start(lease, Plan{Work: f.script(hardTree), Grace: time.Hour})
	f.await("pids", 4)
	lease.cut.Store(true)
	stop()
	if got := f.finish(ended, nil); !got.Work.Expired {
		t.Errorf("got %+v", got)
	}
}

func TestTreeIsKilledWhileAnotherCommandHangsAsItStarts(t *testing.T) {
	f, lease := newFixture(t), new(cutLease)
	ended, stop := f.start(lease, Plan{Work: f.script(hardTree), Grace: time.Hour})
	f.await("pids", 4)
	f.startHung(longTerm())

	// A plan that is too late to start only makes garbage in the guard.
	for range 32 {
		late, _ := f.start(For(0), Plan{Work: &tree.Command{Stdin: make([]byte, 1<<20)}})
		<-late
	}
	lease.cut.Store(true)
	stop()
	if got := f.finish(ended, nil); !got.Work.Expired {
		t.Errorf("got %+v", got)
	}
}

func TestNoCommandStartsLateBecauseOneHangsAsItStarts(t *testing.T) {
	f, lease := newFixture(t), new(cutLease)
	hung, stop := f.startHung(lease)
	queued, _ := f.start(For(100*time.Millisecond), Plan{Work: f.script("echo started >> log")})
	later, _ := f.start(For(300*time.Millisecond), Plan{})
	<-later // so the guard has seen the shorter lease end
	lease.cut.Store(true)
	stop()
	for _, ended := range []<-chan ending{hung, queued} {
		if got := f.finish(ended, nil); !got.Work.Expired {
			t.Errorf("got %+v", got)
		}
	}
	f.expectWords("log", "")
}

func TestGuardCollectsItsGarbage(t *testing.T) {
	f := newFixture(t)
	const plans, size = 200, 1 << 20
	command := f.script("grep VmHWM /proc/$PPID/status > peak")
	command.Stdin = make([]byte, size)
	for range plans {
		f.run(Plan{Work: command})
	}
	check := f.script(fmt.Sprint("head -c ", 2*plans*size, " /dev/zero"))
	check.Check = true
	f.run(Plan{Work: check})
	f.run(Plan{Work: command})
	if kB, err := strconv.Atoi(f.words("peak")[1]); err != nil || kB<<10 > plans*size {
		t.Errorf("the guard has kept all its input, or a check's output: %v", f.words("peak"))
	}
}

func TestStop(t *testing.T) {
	const polite = `trap "sleep 0.1; echo done > log; exit 3" TERM; echo $$ >> pids; while :; do sleep 0.01; done 2>&-`
	g := newFixture(t)
	for name, c := range map[string]struct {
		script            string
		processes, status int
		grace             time.Duration
		log               string
	}{
		"a command has time to finish": {polite, 1, 3, time.Hour, "done"},
		"so has work under a wrapper":  {"sh -c '" + polite + "'; :", 1, 143, time.Hour, "done"},
		"a deaf tree has the grace":    {hardTree, 4, 137, 50 * time.Millisecond, ""},
		"leftovers are not waited for": {`trap 'exit 0' TERM; sh -c 'trap "" TERM; echo $$ >> pids; exec sleep 600' & while :; do wait; done`, 1, 0, time.Hour, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := g.elsewhere(t)
			ended, stop := f.start(longTerm(), Plan{Work: f.script(c.script), Grace: c.grace})
			f.await("pids", c.processes)
			stop()
			if got := f.finish(ended, nil); got.Work.Status != c.status || got.Work.Expired {
				t.Errorf("got %+v, want status %d", got.Work, c.status)
			}
			f.expectWords("log", c.log)
		})
	}
}

func TestTreeThatKeepsForkingIsKilled(t *testing.T) {
	f := newFixture(t)
	ended, stop := f.start(longTerm(), Plan{Work: f.script(
		`trap '' TERM; exec 9> lock; flock 9; export HOP='echo >> hops 1; [ -e hops ] && setsid sh -c "$HOP" &'; sh -c "$HOP"; sleep 600`)})
	f.await("hops", 20)
	stop()
	f.finish(ended, nil)
	if got := f.run(Plan{Work: f.script("flock -n lock true")}); got.Work.Failed() {
		t.Error("a process of the tree still holds its lock")
	}
}

func TestEachTreeEndsAlone(t *testing.T) {
	g := newFixture(t)
	// Nothing but its mark ties this orphan to its tree: not its parent, session, group or environment.
	const script = hardTree + ` & (env -i setsid sleep 600 & echo $! >> pids); wait`
	stays := g.elsewhere(t)
	stayed, stopLast := stays.start(longTerm(), Plan{Work: stays.script(script)})
	stays.await("pids", 5)

	stopped := g.elsewhere(t)
	ended, stop := stopped.start(longTerm(), Plan{Work: stopped.script(script)})
	stopped.await("pids", 5)
	stop()
	stopped.finish(ended, nil)

	expires := g.elsewhere(t)
	ended, _ = expires.start(For(500*time.Millisecond), Plan{Work: expires.script(script)})
	expires.finish(ended, nil)

	if alive := stays.alive(); len(alive) != 5 {
		t.Errorf("of the tree that was left alone, only %v are alive", alive)
	}
	stopLast()
	stays.finish(stayed, nil)
}

func TestOrphanThatShedsItsMarkOutlivesChecksButNoTerm(t *testing.T) {
	f := newFixture(t)
	ended, stop := f.start(longTerm(), Plan{Work: f.script(
		`(setsid prlimit --locks=unlimited sh -c 'echo $$ >> pids; exec sleep 600' &); echo $$ >> pids; exec sleep 600`)})
	f.await("pids", 2)
	check := f.script("true")
	check.Check = true
	if _, err := f.Run(t.Context(), longTerm(), Plan{Work: check}); err != nil || len(f.alive()) != 2 {
		t.Errorf("after a check, %v are alive; error %v", f.alive(), err)
	}
	stop()
	f.finish(ended, nil)
}

func TestGuardOutlastsSignalsAndPassesOnWhatItIsTold(t *testing.T) {
	f := newFixture(t)
	ended, _ := f.start(longTerm(), Plan{Work: f.script("trap 'exit 5' USR2; echo $PPID > guard; sleep 600 & wait")})
	for _, s := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGSTOP} {
		if err := syscall.Kill(f.pid("guard"), s); err != nil {
			t.Fatal(err)
		}
	}
	f.Signal(syscall.SIGUSR2)
	if got := f.finish(ended, nil); got.Work.Status != 5 {
		t.Errorf("got %+v", got.Work)
	}
}

func TestLosingTheGuardKillsTheTreeAndStillRunsTheHook(t *testing.T) {
	g := newFixture(t)
	for range 2 {
		f := g.elsewhere(t)
		ended, _ := f.start(longTerm(), Plan{
			Work: f.script("echo $PPID > guard\n" + hardTree), Grace: time.Minute,
			Loss: f.script(`for pid in $(cat pids); do [ -e /proc/$pid ] && echo alive; done >> log; echo lost >> log`),
		})
		f.await("pids", 4)
		if err := syscall.Kill(f.pid("guard"), syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		f.finish(ended, ErrGuardLost)
		f.expectWords("log", "lost")
	}
}

func TestHooks(t *testing.T) {
	g := newFixture(t)
	const daemon = "(setsid sleep 600 & echo $! >> pids); "
	for name, c := range map[string]struct {
		gain, work, loss, log string
	}{
		"in order":                       {"echo gain >> log", "echo work >> log", "echo loss >> log", "gain work loss"},
		"a failed gain skips the work":   {"exit 1", "echo work >> log", "echo loss >> log", "loss"},
		"the work is gone before loss":   {":", daemon, "kill -0 $(cat pids) 2>&- || echo gone >> log", "gone"},
		"gain's daemon lasts until loss": {daemon, ":", "kill -0 $(cat pids) && echo alive >> log", "alive"},
		"loss leaves nothing":            {":", ":", daemon, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := g.elsewhere(t)
			f.run(Plan{Gain: f.script(c.gain), Work: f.script(c.work), Loss: f.script(c.loss), Grace: time.Minute})
			f.expectWords("log", c.log)
		})
	}
}

func TestLossHookRunsAtTheEndOfTheLeaseAndIsKilledIfItHangs(t *testing.T) {
	newFixture(t).withTimeToGrow(func(f fixture, span time.Duration) {
		ended, _ := f.start(For(2*span), Plan{Loss: f.script(hardTree), LossTime: span, Grace: time.Hour})
		if got := f.finish(ended, nil); !got.Work.Expired || f.grown() && !got.Loss.Expired {
			t.Errorf("got %+v", got)
		}
	})
}

func TestInputAndOutput(t *testing.T) {
	f := newFixture(t)
	command := f.script("cat; echo end >&2")
	command.Stdin, command.Check = []byte(strings.Repeat("line\n", 100_000)), true
	if got := f.run(Plan{Work: command}).Work.Output; len(got) > 1024 || !strings.HasSuffix(got, "line\nend\n") {
		t.Errorf("the output is %q", got)
	}
}

func TestCommandInheritsNoStrayDescriptor(t *testing.T) {
	stray, err := syscall.Open(os.DevNull, syscall.O_RDONLY, 0) // stays open across exec
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(stray)
	f := newFixture(t)
	f.run(Plan{Work: f.script(`exec > open; ls /proc/$$/fd; :`)})
	f.expectWords("open", "0 1 2")
}

// BenchmarkRun is a whole term of a command that does nothing. BenchmarkExec is its floor.
func BenchmarkRun(b *testing.B) {
	f := newFixture(b)
	for b.Loop() {
		f.run(Plan{Work: f.script("")})
	}
}

func BenchmarkExec(b *testing.B) {
	for b.Loop() {
		if err := exec.CommandContext(b.Context(), "/bin/sh", "-c", "cd /").Run(); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkKill is the time from asking a deaf tree with no grace to stop, to knowing that it is gone.
func BenchmarkKill(b *testing.B) {
	for _, size := range []int{1, 100} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			f := newFixture(b)
			work := f.script(fmt.Sprintf(`trap '' TERM; for i in $(seq %d); do sleep 600 & done; echo 1 >> up; wait`, size))
			for round := 1; b.Loop(); round++ {
				b.StopTimer()
				ended, stop := f.start(longTerm(), Plan{Work: work})
				f.await("up", round)
				time.Sleep(50 * time.Millisecond)
				b.StartTimer()
				stop()
				f.finish(ended, nil)
			}
		})
	}
}
