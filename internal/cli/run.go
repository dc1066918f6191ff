package cli

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/job/child"
)

// exitRunFailure sets a failure of run itself apart from the statuses of its command.
const exitRunFailure = 125

func newRunCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] [-- CMD...]",
		Short: "Join a cluster, and run a command only while leading",
		Long: `Join a cluster, and run a command only while leading. With no command, run as a sidecar.

The command gets CAUCUS_NODE and CAUCUS_TOKEN. Its whole process tree is dead before the
lease ends. After a lost term the node stays, and stands again.

Every flag can be set as a variable too: --data-dir as CAUCUS_DATA_DIR, and so on.

The exit status is the command's own if it ends by itself, 0 after a requested stop,
2 for a usage error, 125 if run itself fails, and 126 or 127 if the command cannot start.`,
		Example: `  caucus run --solo -- ./job
  caucus run --name a --peers a=10.0.0.1:7420,b=10.0.0.2:7420,c=10.0.0.3:7420 \
             --secret-file secret --data-dir state -- ./job
  caucus run --engine kube --cluster my-job -- ./job`,
		PreRunE: func(cmd *cobra.Command, _ []string) error { return flagsFromEnvironment(cmd.Flags()) },
		RunE: action(func(cmd *cobra.Command, args []string) error {
			logger, flush := newLogger(cmd.ErrOrStderr())
			defer flush()
			return runStatus(cmd.Context(), run(cmd, &flags, args, logger))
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
	config, err := flags.config(args)
	if err != nil {
		return err
	}

	processes := newProcesses(cmd.Flags())
	defer processes.close()
	lead := leadAsSidecar
	switch {
	case config.Witness:
		lead = func(ctx context.Context, _ *caucus.Node) error { <-ctx.Done(); return nil }
	case len(args) > 0:
		runner, err := processes.prepare(child.Command{Args: args, Grace: flags.grace, Attached: true})
		if err != nil {
			return err
		}
		lead = job{runner, flags.restart, logger}.lead
	}
	if config.Health, err = healthCheck(flags.health, processes); err != nil {
		return err
	}

	node, stop, err := flags.start(ctx, config, logger)
	if err != nil {
		return err
	}
	defer stop()
	return lead(ctx, node)
}

func leadAsSidecar(ctx context.Context, node *caucus.Node) error {
	return node.Lead(ctx, func(ctx context.Context, _ *caucus.Term) error {
		<-ctx.Done()
		return nil
	})
}

// runStatus gives the outcome of run its exit status.
func runStatus(ctx context.Context, err error) error {
	if status, ended := errors.AsType[endedError](err); ended {
		if status.bySignalToStop() {
			// Ctrl-C reaches the command too, whose death may be noticed before the signal.
			clock.Sleep(ctx, 100*time.Millisecond)
		}
		if ctx.Err() != nil {
			status = 0
		}
		return &exitError{status: int(status)}
	}
	if failure, ok := errors.AsType[*child.StartError](err); ok {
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
