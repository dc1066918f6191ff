package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus"
)

func newMemberCommand() *cobra.Command {
	add, remove := newMemberAddCommand(), newMemberRemoveCommand()
	cmd := &cobra.Command{
		Use:     "member",
		Short:   "Add or remove a member",
		Example: add.Example + "\n" + remove.Example,
		Args:    cobra.NoArgs,
		RunE:    action(func(*cobra.Command, []string) error { return usageErrorf("say 'member add' or 'member remove'") }),
	}
	cmd.AddCommand(add, remove)
	return cmd
}

func newMemberAddCommand() *cobra.Command {
	var flags clientFlags
	cmd := &cobra.Command{
		Use:   "add NAME=HOST:PORT",
		Short: "Admit a new member, or change a member's address",
		Long: `Admit a new member, or change a member's stored address. Then start the new node with
every member, itself included, in its --peers. It gets its vote once it has caught up.`,
		Example: "  caucus member add d=10.0.0.4:7420 --peers a=10.0.0.1:7420,b=10.0.0.2:7420 --secret-file secret",
		Args:    cobra.ExactArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			added, err := caucus.ParsePeers(args[0])
			if err != nil {
				return usageErrorf("%w", err)
			}
			if len(added) != 1 {
				return usageErrorf("members change one at a time; give one NAME=HOST:PORT")
			}
			name := slices.Collect(maps.Keys(added))[0]
			return flags.call(cmd, func(ctx context.Context, client caucus.Client) error {
				if err := client.AddMember(ctx, name, added[name]); err != nil {
					return err
				}
				return flags.confirm(ctx, cmd, client, name+" is a member at "+added[name]+". It votes once it runs and has caught up.")
			})
		}),
	}
	flags.registerMembers(cmd, commandTimeout)
	return cmd
}

func newMemberRemoveCommand() *cobra.Command {
	var flags clientFlags
	cmd := &cobra.Command{
		Use:     "remove NAME",
		Short:   "Remove a member",
		Long:    "Remove a member, live or dead, unless the live ones would then be no majority.",
		Example: "  caucus member remove c --peers a=10.0.0.1:7420,b=10.0.0.2:7420 --secret-file secret",
		Args:    cobra.ExactArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			return flags.call(cmd, func(ctx context.Context, client caucus.Client) error {
				if err := client.RemoveMember(ctx, args[0]); err != nil {
					return err
				}
				return flags.confirm(ctx, cmd, client, args[0]+" is no longer a member.")
			})
		}),
	}
	flags.registerMembers(cmd, commandTimeout)
	return cmd
}
