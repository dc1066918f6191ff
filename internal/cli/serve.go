package cli

import (
	"log/slog"

	"github.com/spf13/cobra"
)

func newServeCommand() *cobra.Command {
	var (
		flags   nodeFlags
		process processFlags
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Be a member that stands for nothing, for clients to join",
		Long: `Be a member that votes and stands for nothing. Three of these keep any number of elections
for clients, which need no disk and no fixed name: see 'caucus run --join'.

Every flag can be set as a variable too: --data-dir as CAUCUS_DATA_DIR, and so on.

The exit status is 0 after a requested stop, 2 for a usage error, and 125 after a failure.`,
		Example: `  caucus serve --name a --peers a=10.0.0.1:7420,b=10.0.0.2:7420,c=10.0.0.3:7420 \
               --secret-file secret --data-dir state`,
		Args:    cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error { return flagsFromEnvironment(cmd.Flags()) },
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			return process.logFormat.withLogger(cmd.ErrOrStderr(), func(logger *slog.Logger) error {
				return runStatus(cmd.Context(), serve(cmd, &flags, &process, logger))
			})
		}),
	}
	flags.register(cmd.Flags())
	process.register(cmd.Flags())
	return cmd
}

func serve(cmd *cobra.Command, flags *nodeFlags, process *processFlags, logger *slog.Logger) error {
	config, err := flags.config()
	if err != nil {
		return err
	}
	if err := process.check(); err != nil {
		return err
	}
	if len(config.Join) > 0 {
		logger.Warn("with --join this node is a client, with no vote; to make it a member, run 'caucus member add', and give it --peers and --data-dir")
	}
	if process.health != "" { // nothing else needs a guard
		runner, err := process.startRunner(cmd.Flags(), &config, false, logger)
		if err != nil {
			return err
		}
		defer runner.Close()
	}
	node, stop, err := flags.start(cmd.Context(), config, logger)
	if err != nil {
		return err
	}
	defer stop()
	return idle(cmd.Context(), node)
}
