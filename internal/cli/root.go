// Package cli is the command line: flags in, calls, output.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Main runs the command that the process's arguments name and returns its exit status.
func Main() int { return MainWith(context.Background()) }

// MainWith is Main for a test, whose context may carry replacements for a node's parts.
func MainWith(ctx context.Context) int {
	status, message := explain(execute(ctx))
	if message != "" {
		fmt.Fprintln(os.Stderr, "caucus:", message)
	}
	return status
}

func execute(ctx context.Context) (*cobra.Command, error) {
	stops := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // nohup
		stops = append(stops, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(ctx, stops...)
	defer stop()
	// A second Ctrl-C ends the process at once. SIGTERM does not, as some supervisors send it twice.
	defer context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt) })()
	return newRootCommand().ExecuteContextC(ctx)
}

// refuseMissingValues catches "--data-dir $UNSET --restart", where a flag takes the next for its value.
func refuseMissingValues(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if value := flag.Value.String(); strings.HasPrefix(value, "--") && flag.Name != "password" {
			name, _, _ := strings.Cut(value, "=") // the rest may be a password
			err = usageErrorf("--%s has no value before %q; give it one", flag.Name, name)
		}
	})
	return err
}

// version is what the go command recorded: a release's tag, or a pseudo-version naming the commit.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "caucus",
		Short:         "Keep exactly one fenced, well-placed leader among a service's replicas",
		Example:       "  caucus demo\n  caucus run --solo -- ./job",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,

		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return refuseMissingValues(cmd.Flags()) },
	}
	root.AddCommand(
		newDemoCommand(),
		newKeygenCommand(),
		newRunCommand(),
		newServeCommand(),
		newCronCommand(),
		newStatusCommand(),
		newHistoryCommand(),
		newTransferCommand(),
		newDrainCommand(),
		newUndrainCommand(),
		newElectionCommand(),
		newMemberCommand(),
		newInitCommand(),
		newRecoverCommand(),
		newPlanCommand(),
		newStudyCommand(),
		newSteerCommand(),
		newRingCommand(),
	)
	addCompletion(root)
	return root
}
