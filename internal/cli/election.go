package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus"
)

func newElectionCommand() *cobra.Command {
	remove := withOrder(&cobra.Command{
		Use:   "delete NAME",
		Short: "Delete an election, with its checkpoints and pins",
		Long: `Delete an election that has no candidates, with its checkpoints and pins. That frees its
shards, and lets it start again with another count of them. Its tokens still rise.

` + reachHelp,
		Example: "  caucus election delete orders --join 10.0.0.1:7420 --secret-file secret",
	}, deleteElection, func(name string) string { return "Election " + name + " is deleted." })
	cmd := &cobra.Command{
		Use:     "election",
		Short:   "Delete an election",
		Example: remove.Example,
		Args:    cobra.NoArgs,
		RunE: action(func(*cobra.Command, []string) error {
			return usageErrorf("say 'election delete NAME'; 'caucus status' lists the elections")
		}),
	}
	cmd.AddCommand(remove)
	return cmd
}

// deleteElection looks first, so that a misspelt name is not reported as deleted.
func deleteElection(client caucus.Client, ctx context.Context, name string) error {
	if err := caucus.CheckElection(name, 1); err != nil {
		return err
	}
	client.Election = name
	status, err := client.Status(ctx)
	if err != nil {
		return err
	}
	if status.Connected && status.Shards == 0 {
		return fmt.Errorf("there is no election %s; one with no candidates, checkpoints or pins goes by itself", name)
	}
	return client.DeleteElection(ctx, name)
}
