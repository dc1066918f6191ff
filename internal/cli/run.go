package cli

import (
	"context"
	"errors"
	"log/slog"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/job"
	"github.com/caucus/caucus/internal/job/guard"
)

// exitRunFailure sets a failure of run itself apart from the statuses of its command.
const exitRunFailure = 125

func newRunCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] [-- CMD...]",
		Short: "Join a cluster, and run a command only while leading",
		Long: `Join a cluster, and run a command only while leading. With no command, run as a sidecar.

The command gets CAUCUS_NODE, CAUCUS_ELECTION, CAUCUS_TOKEN and, with --shards, CAUCUS_SHARD. Its
whole process tree is dead before the lease ends. After a lost term the node stays, and stands again.

Every flag can be set as a variable too: --data-dir as CAUCUS_DATA_DIR, and so on.

The exit status is the command's own if it ends by itself, 0 after a requested stop,
2 for a usage error, 75 after --max-wait, 125 if run itself or --on-gain fails,
and 126 or 127 if the command cannot start.`,
		Example: `  caucus run --solo -- ./job
  caucus run --name a --peers a=10.0.0.1:7420,b=10.0.0.2:7420,c=10.0.0.3:7420 \
             --secret-file secret --data-dir state -- ./job
  caucus run --join 10.0.0.1:7420 --secret-file secret --election orders --shards 64 -- ./worker
  caucus run --engine kube --cluster my-job -- ./job`,
		PreRunE: func(cmd *cobra.Command, _ []string) error { return flagsFromEnvironment(cmd.Flags()) },
		RunE: action(func(cmd *cobra.Command, args []string) error {
			return flags.process.logFormat.withLogger(cmd.ErrOrStderr(), func(logger *slog.Logger) error {
				return runStatus(cmd.Context(), run(cmd, &flags, args, logger))
			})
		}),
	}
	flags.register(cmd.Flags())
	cmd.Flags().SetInterspersed(false) // what follows the command's name is the command's
	return cmd
}

func run(cmd *cobra.Command, flags *runFlags, args []string, logger *slog.Logger) error {
	if len(args) == 0 && cmd.ArgsLenAtDash() == 0 {
		// An empty variable must not make a leader that runs nothing.
		return usageErrorf("no command follows --; name one, or drop the -- to run as a sidecar")
	}
	ctx := cmd.Context()
	config, err := flags.config(cmd.Flags())
	if err != nil {
		return err
	}
	runner, err := flags.process.startRunner(cmd.Flags(), &config, flags.hasWork(), logger)
	switch {
	case err == nil:
		defer runner.Close()
	case flags.hasWork() || flags.process.healthIsCommand():
		return err
	default:
		logger.Warn("running without a guard, so a crash of this node will cost a lease", "cause", err)
	}
	candidate := &candidate{flags: flags, logger: logger}
	if flags.hasWork() {
		job.Fit(&config, flags.process.grace, flags.command.OnLoss != "")
		if candidate.job, err = runner.Prepare(flags.command); err != nil {
			return err
		}
	}

	flags.http.options.Election, flags.http.options.Shards = flags.election, flags.shards
	flags.http.count("caucus_restarts_total", "Times that the command ended by itself, and --restart stood again.", &candidate.restarts)
	node, stop, err := flags.start(ctx, config, logger)
	if err != nil {
		return err
	}
	defer stop()
	if config.Witness {
		return idle(ctx, node)
	}
	candidate.node, candidate.election = node, node.Shards(flags.election, flags.shards)
	return candidate.lead(ctx)
}

// runStatus gives the outcome of run its exit status.
func runStatus(ctx context.Context, err error) error {
	if status, ended := errors.AsType[job.ExitError](err); ended {
		if signal := syscall.Signal(status - exitSignalled); signal == syscall.SIGINT || signal == syscall.SIGTERM || signal == syscall.SIGHUP {
			// Ctrl-C reaches the command too, whose death may be noticed before the signal.
			clock.Sleep(ctx, 100*time.Millisecond)
		}
		if ctx.Err() != nil {
			status = 0
		}
		return &exitError{status: int(status)}
	}
	if failure, ok := errors.AsType[*guard.StartError](err); ok {
		return &exitError{failure.Status(), err}
	}
	if _, chosen := errors.AsType[*exitError](err); chosen || errors.Is(err, caucus.ErrConfig) {
		return err
	}
	if err == nil || ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return &exitError{exitRunFailure, err}
}
