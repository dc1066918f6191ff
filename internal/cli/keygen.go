package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus/internal/mesh"
)

func newKeygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen",
		Short: "Print a new cluster secret",
		Long: `Print a new cluster secret. Save it in a file, copy that to every member, and name it with
--secret-file. Whoever holds the secret can join and command the cluster.`,
		Example: "  (umask 077; caucus keygen > secret)",
		Args:    cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), mesh.NewSecret())
			return err
		}),
	}
}
