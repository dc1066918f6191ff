package cron_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/caucustest"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/inject"
	"github.com/caucus/caucus/internal/job/cron"
	"github.com/caucus/caucus/internal/job/cron/crontab"
	"github.com/caucus/caucus/internal/testkit/wan"
)

// fleet is hosts that run one crontab on fake time. A job's command is how long it takes.
type fleet struct {
	*caucustest.Cluster
	t     *testing.T
	lines []crontab.Job

	mu      sync.Mutex
	runs    map[string][]run
	running map[string]bool
	failOn  string
}

type run struct {
	tick     time.Time
	node     string
	cutShort bool
}

func inFleet(t *testing.T, text string, test func(*testing.T, *fleet)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		lines, err := crontab.Read(strings.NewReader(text), time.UTC)
		if err != nil {
			t.Fatal(err)
		}
		test(t, &fleet{Cluster: caucustest.New(t), t: t, lines: lines, runs: map[string][]run{}, running: map[string]bool{}})
	})
}

// start starts a host whose wall clock is wrong by skew, and returns what stops it.
func (f *fleet) start(name string, skew time.Duration) (stop func()) {
	return f.serve(f.Start(caucus.Config{Name: name}), skew)
}

func (f *fleet) serve(node *caucus.Node, skew time.Duration) (stop func()) {
	var jobs []cron.Job
	for _, line := range f.lines {
		jobs = append(jobs, cron.Job{Job: line, Run: func(ctx context.Context, _ *caucus.Term, node string, tick time.Time) error {
			return f.run(ctx, line, run{tick: tick, node: node})
		}})
	}
	host := cron.Host{Node: node, Logger: slog.New(slog.DiscardHandler), Now: func() time.Time { return time.Now().Add(skew) }, Finish: 10 * time.Second}
	ctx, cancel := context.WithCancel(f.t.Context())
	done := make(chan error)
	go func() { done <- host.Run(ctx, jobs) }()
	stop = sync.OnceFunc(func() {
		if cancel(); !errors.Is(<-done, context.Canceled) || node.Close() != nil {
			f.t.Errorf("%s did not stop cleanly", node.Name())
		}
	})
	f.t.Cleanup(stop)
	return stop
}

func (f *fleet) run(ctx context.Context, line crontab.Job, r run) error {
	f.mu.Lock()
	earlier := f.runs[line.Name]
	if f.running[line.Name] || len(earlier) > 0 && !r.tick.After(earlier[len(earlier)-1].tick) {
		f.t.Errorf("%s: %+v overlaps or repeats an earlier run", line.Name, r)
	}
	f.running[line.Name] = true
	f.mu.Unlock()
	takes, err := time.ParseDuration(line.Command)
	select {
	case <-time.After(takes):
	case <-ctx.Done():
		r.cutShort = true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.runs[line.Name], f.running[line.Name] = append(earlier, r), false; r.node == f.failOn {
		err = errors.New("exit status 1")
	}
	return err
}

func (f *fleet) runsOf(name string) []run {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.runs[name])
}

// gaps returns the distinct times between one run's tick and the next's.
func (f *fleet) gaps(name string) []time.Duration {
	gaps, runs := map[time.Duration]bool{}, f.runsOf(name)
	for i := 1; i < len(runs); i++ {
		gaps[runs[i].tick.Sub(runs[i-1].tick)] = true
	}
	return slices.Sorted(maps.Keys(gaps))
}

func (f *fleet) status() (jobs map[string]caucus.JobStatus, held map[string]int) {
	status, err := f.Client().Status(f.t.Context())
	if err != nil {
		f.t.Fatal(err)
	}
	jobs, held = map[string]caucus.JobStatus{}, map[string]int{}
	for _, e := range status.Elections {
		jobs[strings.TrimPrefix(e.Name, "cron:")] = *e.Job
		for node := range e.Holders {
			held[node]++
		}
	}
	return jobs, held
}

func TestJobsSpreadAndMoveOnlyBetweenRuns(t *testing.T) {
	inFleet(t, strings.Repeat("@every 5s 4s\n", 12), func(t *testing.T, f *fleet) {
		stopFirst := f.start("a", 0)
		time.Sleep(7 * time.Second)
		f.start("b", 0)
		f.start("c", 0)
		time.Sleep(20 * time.Second)
		if _, held := f.status(); fmt.Sprint(held) != "map[a:4 b:4 c:4]" {
			t.Errorf("the jobs are held as %v", held)
		}
		if err := f.Client().Drain(t.Context(), "b"); err != nil {
			t.Fatal(err)
		}
		time.Sleep(2 * time.Second)
		stopFirst()
		time.Sleep(10 * time.Second)
		for _, line := range f.lines {
			runs := f.runsOf(line.Name)
			if slices.ContainsFunc(runs, func(r run) bool { return r.cutShort }) || fmt.Sprint(f.gaps(line.Name)) != "[5s]" || runs[len(runs)-1].node != "c" {
				t.Errorf("%s: %+v", line.Name, runs)
			}
		}
	})
}

func TestClocksAMinuteApartRepeatAndMissNothing(t *testing.T) {
	inFleet(t, "# name: job\n@every 2s 10ms", func(t *testing.T, f *fleet) {
		f.start("slow", -30*time.Second)
		f.start("fast", 30*time.Second)
		for _, name := range []string{"slow", "fast", "slow"} {
			f.Move("cron:job", 0, name)
			time.Sleep(65 * time.Second)
		}
		runs := f.runsOf("job")
		if gaps := f.gaps("job"); fmt.Sprint(gaps) != "[2s]" || len(runs) < 90 || runs[len(runs)-1].node != "slow" {
			t.Errorf("%d runs, with gaps of %v", len(runs), gaps)
		}
	})
}

func TestTickInAFailoverRunsLate(t *testing.T) {
	inFleet(t, "# name: job\n* * * * * 1s", func(t *testing.T, f *fleet) {
		f.start("a", 0)
		f.start("b", 0)
		time.Sleep(10 * time.Second)
		holder, _ := f.Leader("cron:job")
		tick := time.Now().Truncate(time.Minute).Add(time.Minute)
		time.Sleep(time.Until(tick) - 200*time.Millisecond)
		f.Cut(holder.Name())
		time.Sleep(10 * time.Second)
		if runs := f.runsOf("job"); len(runs) != 1 || !runs[0].tick.Equal(tick) || runs[0].node == holder.Name() {
			t.Errorf("%+v", runs)
		}
	})
}

// With no majority, nobody revokes the holder's session. So what it sent during the outage lands
// afterwards, though its term has ended.
func TestTickInAnOutageOfAllMembersRunsLate(t *testing.T) {
	inFleet(t, "# name: job\n* * * * * 1s", func(t *testing.T, f *fleet) {
		network, names, secrets := wan.New(1), []string{"a", "b", "c"}, []string{caucus.NewSecret()}
		ctx := inject.With(t.Context(), inject.Parts{Clock: clock.Runtime(), Isolated: true, NoDisk: true})
		for _, name := range names {
			for _, other := range names {
				network.SetDelay(name, other, time.Millisecond)
			}
			node, err := caucus.Start(ctx, caucus.Config{Name: name, Peers: network.Peers(names...), Secrets: secrets, DataDir: name, Conn: network.Listen(name)})
			if err != nil {
				t.Fatal(err)
			}
			f.serve(node, 0)
		}
		time.Sleep(10 * time.Second)
		tick := time.Now().Truncate(time.Minute).Add(time.Minute)
		time.Sleep(time.Until(tick) - 200*time.Millisecond)
		for _, change := range []func(string){network.Isolate, network.Reconnect} {
			for _, name := range names {
				change(name)
			}
			time.Sleep(5 * time.Second)
		}
		if runs := f.runsOf("job"); len(runs) != 1 || !runs[0].tick.Equal(tick) {
			t.Errorf("%+v", runs)
		}
	})
}

func TestRunWhoseHostIsLostIsNotRepeated(t *testing.T) {
	inFleet(t, "# name: job\n* * * * * 30s", func(t *testing.T, f *fleet) {
		f.start("a", 0)
		f.start("b", 0)
		time.Sleep(time.Until(time.Now().Truncate(time.Minute).Add(65 * time.Second)))
		holder, _ := f.Leader("cron:job")
		f.Cut(holder.Name())
		time.Sleep(10 * time.Second)
		jobs, _ := f.status()
		if job := jobs["job"]; job.Result != "unknown" || job.Runs != 1 || job.Failed != 1 || job.Node != holder.Name() || len(f.runsOf("job")) != 1 {
			t.Errorf("%+v after %+v", job, f.runsOf("job"))
		}
	})
}

func TestTicksDuringARunAreSkippedAndCounted(t *testing.T) {
	inFleet(t, "# name: job\n@every 2s 5s", func(t *testing.T, f *fleet) {
		f.start("a", 0)
		time.Sleep(30 * time.Second)
		jobs, _ := f.status()
		if gaps, done := f.gaps("job"), len(f.runsOf("job")); fmt.Sprint(gaps) != "[6s]" || jobs["job"].Skipped != uint64(2*done) {
			t.Errorf("gaps of %v, and %+v after %d runs", gaps, jobs["job"], done)
		}
	})
}

func TestLongOutageEndsInNoStampede(t *testing.T) {
	inFleet(t, "# name: often\n* * * * * 1ms\n# name: seldom\n@hourly 1ms", func(t *testing.T, f *fleet) {
		stop := f.start("a", 0)
		time.Sleep(5 * time.Second)
		stop()
		f.start("a", 5*time.Hour+30*time.Minute)
		time.Sleep(5 * time.Second)
		jobs, _ := f.status()
		if often, seldom := jobs["often"], jobs["seldom"]; often.Runs != 3 || often.Skipped != 327 || seldom.Runs != 1 || seldom.Skipped != 4 || seldom.LastRun.Hour() != 5 {
			t.Errorf("%+v and %+v", often, seldom)
		}
	})
}

func TestJobLeavesAHostOnWhichItKeepsFailing(t *testing.T) {
	inFleet(t, "# name: job\n@every 1s 1ms", func(t *testing.T, f *fleet) {
		f.start("a", 0)
		f.start("b", 0)
		holder, _ := f.Leader("cron:job")
		f.mu.Lock()
		f.failOn = holder.Name()
		f.mu.Unlock()
		time.Sleep(20 * time.Second)
		jobs, _ := f.status()
		if job := jobs["job"]; job.Failed != 3 || job.Result != "ok" || fmt.Sprint(f.gaps("job")) != "[1s]" {
			t.Errorf("%+v, with gaps of %v", job, f.gaps("job"))
		}
	})
}
