package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus"
)

type transferFlags struct {
	clientFlags
	auto  bool
	shard int
}

func newTransferCommand() *cobra.Command {
	var flags transferFlags
	cmd := &cobra.Command{
		Use:   "transfer {NODE | --auto}",
		Short: "Move the lead to a node and pin it there",
		Long: `Move the lead to a node, and return once it leads. The lead stays there until
'transfer --auto', or until that node fails. Without --shard, every shard moves.

` + reachHelp,
		Example: `  caucus transfer b --join 10.0.0.1:7420 --secret-file secret
  caucus transfer b --election orders --shard 7
  caucus transfer --auto`,
		Args: cobra.MaximumNArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if flags.auto == (len(args) == 1) {
				return usageErrorf("give either a node's name or --auto")
			}
			return flags.call(cmd, func(ctx context.Context, client caucus.Client) error {
				sentence, err := flags.transfer(ctx, client, args, cmd.Flags().Changed("shard"))
				if err != nil {
					return err
				}
				return flags.confirm(ctx, cmd, client, sentence)
			})
		}),
	}
	cmd.Flags().BoolVar(&flags.auto, "auto", false, "remove the pin")
	cmd.Flags().StringVar(&flags.election, "election", "", "the election's `NAME` (default \"default\")")
	cmd.Flags().IntVar(&flags.shard, "shard", 0, "move only shard `N`, counted from 0")
	flags.register(cmd, commandTimeout)
	return cmd
}

// transfer returns what to say once it has succeeded.
func (f *transferFlags) transfer(ctx context.Context, client caucus.Client, args []string, oneShard bool) (sentence string, err error) {
	var where, undo string
	if f.election != "" {
		where, undo = " in "+f.election, " --election "+f.election
	}
	switch {
	case f.auto && oneShard:
		return fmt.Sprintf("Shard %d%s has no pin of its own.", f.shard, where), client.UnpinShard(ctx, f.shard)
	case f.auto:
		return fmt.Sprintf("The lead%s is not pinned: placement chooses again.", where), client.Unpin(ctx)
	case oneShard:
		return fmt.Sprintf("%s owns shard %d%s, which is pinned until 'caucus transfer --auto%s'.", args[0], f.shard, where, undo),
			client.TransferShard(ctx, f.shard, args[0])
	}
	return fmt.Sprintf("%s leads%s, and is pinned until 'caucus transfer --auto%s'.", args[0], where, undo), client.Transfer(ctx, args[0])
}
