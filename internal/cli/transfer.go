package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus"
)

func newTransferCommand() *cobra.Command {
	var (
		flags clientFlags
		auto  bool
	)
	cmd := &cobra.Command{
		Use:   "transfer {NAME | --auto}",
		Short: "Move the lead to a member and pin it there",
		Long: `Move the lead to a member, and return once it leads. The lead stays there until
'transfer --auto', or until that member fails.`,
		Example: `  caucus transfer b --peers a=10.0.0.1:7420,b=10.0.0.2:7420 --secret-file secret
  caucus transfer --auto --peers a=10.0.0.1:7420,b=10.0.0.2:7420 --secret-file secret`,
		Args: cobra.MaximumNArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if auto == (len(args) == 1) {
				return usageErrorf("give either a member's name or --auto")
			}
			return flags.call(cmd, func(ctx context.Context, client caucus.Client) error {
				if auto {
					if err := client.Unpin(ctx); err != nil {
						return err
					}
					return flags.confirm(ctx, cmd, client, "The lead is not pinned: placement chooses again.")
				}
				if err := client.Transfer(ctx, args[0]); err != nil {
					return err
				}
				return flags.confirm(ctx, cmd, client, args[0]+" leads, and is pinned until 'caucus transfer --auto'.")
			})
		}),
	}
	flags.register(cmd, commandTimeout)
	cmd.Flags().BoolVar(&auto, "auto", false, "remove the pin")
	return cmd
}
