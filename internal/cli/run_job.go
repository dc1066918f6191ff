package cli

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/job"
	"github.com/caucus/caucus/internal/job/guard"
)

const (
	firstBackOff = time.Second
	maxBackOff   = 30 * time.Second
	// steadyRun is how long a command must last for its end not to count as a crash loop.
	steadyRun = time.Minute
)

var errOtherShardEnded = errors.New("the work of another shard has ended")

// candidate stands for election, and runs the user's command and hooks in each term that it wins.
type candidate struct {
	node     *caucus.Node
	election *caucus.Shards
	job      *job.Job // nil for a sidecar without hooks
	flags    *runFlags
	logger   *slog.Logger
	wait     firstTerm
	// commandEnded tells the end of the command from an error of Lead's own.
	commandEnded atomic.Bool
	restarts     atomic.Uint64
}

// lead stands until ctx ends or, without restarts, until the command does.
func (c *candidate) lead(ctx context.Context) error {
	candidacy, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	if c.flags.limitWait {
		go c.limitWait(candidacy, giveUp)
	}
	for pause := time.Duration(0); ; {
		err := c.election.Lead(candidacy, c.serve)
		switch {
		case ctx.Err() != nil:
			return nil
		case candidacy.Err() != nil:
			return context.Cause(candidacy)
		case c.node.Err() != nil || !c.commandEnded.Swap(false):
			return err
		case !c.flags.restart:
			c.handOn(ctx, err == nil)
			return err
		}
		if pause = backOff(pause, time.Since(c.wait.latest())); err == nil {
			err = job.ExitError(0)
		}
		c.restarts.Add(1)
		c.logger.Warn("not a candidate for now", "cause", err, "for", pause)
		clock.Sleep(ctx, pause)
	}
}

func (c *candidate) serve(ctx context.Context, term *caucus.Term) error {
	if !c.wait.begin() || c.job == nil {
		<-ctx.Done()
		return nil
	}
	env, about := []string{"CAUCUS_NODE=" + c.node.Name()}, []any{"token", term.Token()}
	if c.flags.sharded {
		env, about = append(env, "CAUCUS_SHARD="+strconv.Itoa(term.Shard())), append(about, "shard", term.Shard())
	}
	logger, hasCommand, what := c.logger.With(about...), len(c.flags.command.Args) > 0, "hooks"
	if hasCommand {
		what = "command"
	}
	logger.Info("starting " + what)
	defer context.AfterFunc(ctx, func() { logger.Info("stopping "+what, "cause", c.stopCause(ctx)) })()
	err := c.job.Run(ctx, term, env...)
	switch status, exited := errors.AsType[job.ExitError](err); {
	case errors.Is(err, job.ErrExpired) || errors.Is(err, guard.ErrGuardLost):
		logger.Warn(what+" killed", "cause", err)
		return caucus.ErrTermEnded // it is no fault of the command's
	case hasCommand && (exited || err == nil):
		c.logger.With("status", int(status)).Info("command ended", about...)
	}
	if ctx.Err() != nil {
		return nil
	}
	c.commandEnded.Store(true)
	return err
}

// stopCause says why a term's work is told to stop.
func (c *candidate) stopCause(ctx context.Context) error {
	if c.commandEnded.Load() {
		return errOtherShardEnded
	}
	return context.Cause(ctx)
}

// handOn is what a node does between the end of its command and its own.
func (c *candidate) handOn(ctx context.Context, succeeded bool) {
	status := c.election.Status()
	if succeeded && slices.ContainsFunc(status.Nodes, func(n caucus.NodeStatus) bool {
		return n.Name != status.Node && (n.Role == caucus.RoleLeader || n.Role == caucus.RoleCandidate)
	}) {
		c.logger.Info("the next candidate now runs the command again; to run it once, use 'caucus cron', " +
			"or --max-wait 0 so that the others do not wait their turn")
	}
	c.node.Linger(ctx)
}

// backOff returns how long to wait before standing again, given the last wait and how long the command ran.
func backOff(last, ran time.Duration) time.Duration {
	if ran >= steadyRun {
		return firstBackOff
	}
	return min(max(2*last, firstBackOff), maxBackOff)
}
