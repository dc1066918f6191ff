package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus"
)

func newDrainCommand() *cobra.Command {
	return withOrder(&cobra.Command{
		Use:   "drain NODE",
		Short: "Move all terms away from a node, and keep them away",
		Long: `Move all terms away from a node, each with its full grace, and return once it holds none.
They stay away, through restarts, until 'caucus undrain'. A drained member still votes.
An election that has no other candidate is left with no leader.

` + reachHelp,
		Example: "  caucus drain b --join 10.0.0.1:7420 --secret-file secret",
	}, caucus.Client.Drain, func(node string) string {
		return node + " holds nothing, and leads nothing until 'caucus undrain " + node + "'."
	})
}

func newUndrainCommand() *cobra.Command {
	return withOrder(&cobra.Command{
		Use:     "undrain NODE",
		Short:   "Let a drained node lead again",
		Long:    "Let a drained node lead again.\n\n" + reachHelp,
		Example: "  caucus undrain b --join 10.0.0.1:7420 --secret-file secret",
	}, caucus.Client.Undrain, func(node string) string { return node + " is not drained." })
}

// withOrder completes a command that gives the cluster one order about its one argument.
func withOrder(cmd *cobra.Command, order func(caucus.Client, context.Context, string) error, sentence func(string) string) *cobra.Command {
	var flags clientFlags
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		return flags.call(cmd, func(ctx context.Context, client caucus.Client) error {
			if err := order(client, ctx, args[0]); err != nil {
				return err
			}
			return flags.confirm(ctx, cmd, client, sentence(args[0]))
		})
	})
	flags.register(cmd, commandTimeout)
	return cmd
}
