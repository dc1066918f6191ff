package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"syscall"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/job/child"
)

const (
	firstBackOff = time.Second
	maxBackOff   = 30 * time.Second
	// steadyRun is how long a command must last for its end not to count as a crash loop.
	steadyRun = time.Minute
)

// endedError is the exit status of a command that ended by itself.
type endedError int

func (s endedError) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func (s endedError) bySignalToStop() bool {
	signal := syscall.Signal(s - exitSignalled)
	return signal == syscall.SIGINT || signal == syscall.SIGTERM || signal == syscall.SIGHUP
}

// job runs the user's command in each term that a node wins.
type job struct {
	runner  *child.Runner
	restart bool
	logger  *slog.Logger
}

// lead stands for election until ctx ends or, without restarts, until the command does.
func (j job) lead(ctx context.Context, node *caucus.Node) error {
	var pause time.Duration
	for {
		// A node stands only with a guard waiting, so that no term waits for one.
		if err := j.runner.Ready(); err != nil {
			return err
		}
		var began time.Time
		err := node.Lead(ctx, func(ctx context.Context, term *caucus.Term) error {
			began = time.Now()
			return j.serve(ctx, node.Name(), term)
		})
		_, ended := errors.AsType[endedError](err)
		_, unstarted := errors.AsType[*child.StartError](err)
		switch {
		case errors.Is(err, child.ErrExpired):
			j.logger.Warn("command killed", "cause", "the lease was running out")
		case errors.Is(err, child.ErrGuardLost):
			j.logger.Warn("command killed", "cause", err)
		case j.restart && (ended || unstarted):
			pause = backOff(pause, time.Since(began))
			j.logger.Warn("only voting for now", "cause", err, "for", pause)
			clock.Sleep(ctx, pause)
		default:
			return err
		}
	}
}

func (j job) serve(ctx context.Context, name string, term *caucus.Term) error {
	j.logger.Info("starting command", "token", term.Token())
	defer context.AfterFunc(ctx, func() { j.logger.Info("stopping command", "cause", context.Cause(ctx)) })()
	status, err := j.runner.Run(ctx, term, "CAUCUS_NODE="+name, "CAUCUS_TOKEN="+strconv.FormatUint(term.Token(), 10))
	if err != nil {
		return err
	}
	j.logger.Info("command ended", "status", status)
	if ctx.Err() != nil {
		return nil
	}
	return endedError(status)
}

// backOff returns how long to wait before standing again, given the last wait and how long the command ran.
func backOff(last, ran time.Duration) time.Duration {
	if ran >= steadyRun {
		return firstBackOff
	}
	return min(max(2*last, firstBackOff), maxBackOff)
}
