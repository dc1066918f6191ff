// Package cli is the command line: flags in, calls, output.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command that the process's arguments name and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cmd, err := newRootCommand().ExecuteContextC(ctx)
	status, message := explain(cmd, err)
	if message != "" {
		fmt.Fprintln(os.Stderr, "caucus:", message)
	}
	return status
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "caucus",
		Short:         "Keep exactly one fenced, well-placed leader among a service's replicas",
		Example:       "  caucus demo\n  caucus run --solo -- ./job",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand()
	return root
}
