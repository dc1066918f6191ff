// Package cron runs a crontab's jobs across hosts. Each job is an election, whose holder runs its ticks.
//
// A tick is saved in the job's checkpoint before it is run, and a holder runs only ticks after the one
// that it finds there. So no tick runs twice, whatever the hosts' clocks say. A run takes place
// inside a term, so none overlaps another.
package cron

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/job/cron/crontab"
	"github.com/caucus/caucus/internal/job/cron/jobstate"
)

// standAgainAfter keeps a job whose terms end at once from spinning.
const standAgainAfter = time.Second

// Job is a line of a crontab, and how to run it.
type Job struct {
	crontab.Job
	// Run returns once nothing of the run is left. When ctx ends, it must stop the run.
	Run func(ctx context.Context, term *caucus.Term, node string, tick time.Time) error
}

// Host runs jobs on one node.
type Host struct {
	Node   *caucus.Node
	Logger *slog.Logger
	Now    func() time.Time // the wall clock
	// Finish is how long runs may go on by themselves once the host is told to stop.
	Finish time.Duration
	Counts *Counts // may be nil
}

// Counts is what one host has done, over all its jobs.
type Counts struct {
	Runs, Skipped atomic.Uint64
	// Failed includes the runs that this host found unfinished when it took their jobs over.
	Failed atomic.Uint64
}

// Run stands for every job until ctx ends, or until the node cannot.
func (h Host) Run(ctx context.Context, jobs []Job) error {
	if h.Counts == nil {
		h.Counts = new(Counts)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var standing sync.WaitGroup
	for _, job := range jobs {
		standing.Go(func() { stop(h.stand(ctx, job)) })
	}
	standing.Wait()
	return context.Cause(ctx)
}

// stand leads one job. When ctx ends it withdraws at once, unless a run is under way.
func (h Host) stand(ctx context.Context, job Job) error {
	leading, withdraw := context.WithCancel(context.WithoutCancel(ctx))
	defer withdraw()
	r := &runner{Host: h, job: job, logger: h.Logger.With("job", job.Name), running: make(chan struct{}, 1)}
	defer context.AfterFunc(ctx, func() {
		select {
		case r.running <- struct{}{}:
		case <-time.After(h.Finish):
		case <-leading.Done():
		}
		withdraw()
	})()
	election := h.Node.Election(jobstate.Prefix + job.Name).InGroup(jobstate.Group)
	for {
		var handOver error
		err := election.Lead(leading, func(termCtx context.Context, term *caucus.Term) error {
			handOver = r.serve(ctx, termCtx, term)
			return handOver
		})
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case handOver == nil || !errors.Is(err, handOver):
			return fmt.Errorf("job %s: %w", job.Name, err)
		}
		r.logger.Warn("leaving the job to another host", "cause", err)
		clock.Sleep(ctx, standAgainAfter)
	}
}
