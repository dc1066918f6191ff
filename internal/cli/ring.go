package cli

import "github.com/spf13/cobra"

func newRingCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ring",
		Short:   "Run the All-the-Way ring election, simulated or once among real processes",
		Example: "  caucus ring simulate --size 5 --trace",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newRingSimulateCommand(), newRingElectCommand())
	return cmd
}
