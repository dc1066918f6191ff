package cron

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/job/cron/jobstate"
)

const (
	// Ticks up to catchUp late are all run, in order. That covers a failover, and a move to a host whose
	// clock is well ahead. Of older ones only the latest is, so that a long outage ends in no stampede.
	catchUp = 3 * time.Minute
	// maxCounted bounds the work of counting the ticks of a long outage.
	maxCounted = 100_000
	// lookEvery bounds a sleep, since the wall clock may be stepped during it.
	lookEvery = 10 * time.Second
	// After this many failed runs in a row, the host itself may be at fault.
	failuresToHandOver = 3
	maxText            = 120 // bytes, so that the checkpoint stays within its limit
)

// runner runs one job's ticks on one host.
type runner struct {
	Host
	job     Job
	logger  *slog.Logger
	running chan struct{} // holds a value from saving a tick until saving its result

	state jobstate.Job
}

// serve runs ticks for one term. Stopping is the host's context, and ctx is the term's.
func (r *runner) serve(stopping, ctx context.Context, term *caucus.Term) error {
	if err := r.resume(ctx, term); err != nil {
		return err
	}
	for failures := 0; failures < failuresToHandOver; {
		tick, ok := r.await(ctx)
		if ok = ok && stopping.Err() == nil && term.SetBusy(true); ok {
			select {
			case r.running <- struct{}{}:
			default:
				ok = false
			}
		}
		if !ok {
			term.SetBusy(false)
			<-ctx.Done()
			return ctx.Err()
		}
		err := r.run(ctx, term, tick)
		<-r.running
		if term.SetBusy(false); err != nil {
			return err
		}
		if failures++; r.state.Result == jobstate.Succeeded {
			failures = 0
		}
	}
	return fmt.Errorf("%d runs in a row have failed here, the last with: %s", failuresToHandOver, r.state.Result)
}

// resume takes up from where the last holder left off.
func (r *runner) resume(ctx context.Context, term *caucus.Term) error {
	saved, err := term.LastCheckpoint(ctx)
	if err != nil {
		return err
	}
	recoveredAt, err := term.RecoveredAt(ctx)
	if err != nil {
		return err
	}
	// A new job owes nothing for the past.
	r.state = jobstate.Job{Through: r.Now()}
	if len(saved) > 0 {
		if r.state, err = jobstate.Decode(saved); err != nil {
			return fmt.Errorf("the checkpoint of %s is not a job's (%w); stop the job and delete that election", term.Election(), err)
		}
	}
	was := r.state
	if r.state.Result == jobstate.Running {
		r.logger.Warn("the last run's host was lost, so its result is unknown", "tick", r.state.LastRun, "node", r.state.Node)
		r.state.Result, r.state.Failed = jobstate.Unknown, r.state.Failed+1
		r.Counts.Failed.Add(1)
	}
	if r.state.Schedule = clip(r.job.Schedule.Text); was.Schedule != r.state.Schedule && r.state.Through.Before(r.Now()) {
		r.state.Through = r.Now() // nor does a new schedule
	}
	r.skipThrough(recoveredAt, "they may have run before the cluster was recovered")
	if ahead := r.state.Through.Sub(r.Now()); ahead > catchUp {
		r.logger.Warn("the last tick is ahead of this host's clock, so the job waits; check the hosts' clocks", "ahead", ahead.Round(time.Second))
	}
	if r.state == was {
		return nil
	}
	return r.save(ctx, term)
}

// await returns the next tick to run once it is due, or false if ctx ends first.
func (r *runner) await(ctx context.Context) (tick time.Time, ok bool) {
	for ctx.Err() == nil {
		now := r.Now()
		if tick = r.job.Schedule.Next(r.state.Through); tick.IsZero() || tick.After(now) {
			wait := lookEvery
			if !tick.IsZero() {
				wait = min(wait, tick.Sub(now))
			}
			clock.Sleep(ctx, wait)
			continue
		}
		if now.Sub(tick) > catchUp {
			latest, _ := r.ticksThrough(now)
			r.skipThrough(earlier(now.Add(-catchUp), latest.Add(-time.Second)), "no host could run them in time")
		}
		return r.job.Schedule.Next(r.state.Through), true
	}
	return tick, false
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// ticksThrough returns the last of the ticks that are owed up to an instant, and their number. With
// too many to count, the instant itself stands for the last.
func (r *runner) ticksThrough(end time.Time) (last time.Time, count uint64) {
	for tick := r.job.Schedule.Next(r.state.Through); !tick.IsZero() && !tick.After(end); tick = r.job.Schedule.Next(tick) {
		if last, count = tick, count+1; count == maxCounted {
			return end, count
		}
	}
	return last, count
}

func (r *runner) skipThrough(end time.Time, cause string) {
	if last, count := r.ticksThrough(end); count > 0 {
		r.logger.Warn("skipped ticks", "count", count, "through", last, "cause", cause)
		r.state.Through, r.state.Skipped = last, r.state.Skipped+count
		r.Counts.Skipped.Add(count)
	}
}

// run returns an error only if the term cannot go on. A failed run is a result like any other.
func (r *runner) run(ctx context.Context, term *caucus.Term, tick time.Time) error {
	// A write that is sent during an outage can land after the term has ended, and its tick would then
	// never run. A read does no such harm, so one goes first to show that the log is answering.
	if _, err := term.LastCheckpoint(ctx); err != nil {
		return err
	}
	before := r.state
	r.state.Through, r.state.LastRun, r.state.Runs = tick, tick, r.state.Runs+1
	r.state.Node, r.state.Result, r.state.TookMS = r.Node.Name(), jobstate.Running, 0
	if err := r.save(ctx, term); err != nil {
		return err
	}
	if ctx.Err() != nil {
		// The term was told to stop meanwhile. The tick has not begun, so the successor may have it.
		r.state = before
		return r.save(ctx, term)
	}
	r.Counts.Runs.Add(1)
	r.logger.Info("starting a run", "tick", tick)
	began := time.Now()
	err := r.job.Run(ctx, term, r.Node.Name(), tick)
	took := time.Since(began)
	if r.state.Result, r.state.TookMS = jobstate.Succeeded, took.Milliseconds(); err != nil {
		r.state.Result, r.state.Failed = clip(err.Error()), r.state.Failed+1
		r.Counts.Failed.Add(1)
		r.logger.Error("a run failed", "tick", tick, "took", took.Round(time.Millisecond), "cause", err)
	} else {
		r.logger.Info("a run succeeded", "tick", tick, "took", took.Round(time.Millisecond))
	}
	// Counting from the tick, not from the start, lets short runs catch up without skipping any.
	r.skipThrough(tick.Add(took), "the last run was still going")
	return r.save(ctx, term)
}

// save goes on while the term stops, for as long as the term is valid.
func (r *runner) save(ctx context.Context, term *caucus.Term) error {
	r.state.NextRun = r.job.Schedule.Next(r.state.Through)
	encoded, err := json.Marshal(r.state)
	if err != nil {
		return err
	}
	return term.Checkpoint(context.WithoutCancel(ctx), encoded)
}

func clip(text string) string { return text[:min(len(text), maxText)] }
