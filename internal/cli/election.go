package cli

import (
	"github.com/spf13/cobra"

	"github.com/caucus/caucus"
)

func newElectionCommand() *cobra.Command {
	remove := withOrder(&cobra.Command{
		Use:   "delete NAME",
		Short: "Delete an election, with its checkpoints and pins",
		Long: `Delete an election that has no candidates, with its checkpoints and pins. That frees its
shards, and lets it start again with another count of them. Its tokens still rise.
The election of a scheduled job is cron: and the job's name, as in cron:backup.

` + reachHelp,
		Example: "  caucus election delete orders --join 10.0.0.1:7420 --secret-file secret",
	}, caucus.Client.DeleteElection, func(name string) string { return "There is no election " + name + " now." })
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
