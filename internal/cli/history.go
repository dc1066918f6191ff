package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/analysis/report"
)

func newHistoryCommand() *cobra.Command {
	var flags clientFlags
	cmd := &cobra.Command{
		Use:   "history",
		Short: "Show the latest terms, and why each began",
		Long: `Show the latest terms, oldest first, and why each began: up to 256 of each election, and
4,096 in all. The cluster stores them, so they outlive a restart of every member.

` + reachHelp,
		Example: `  caucus history --join 10.0.0.1:7420 --secret-file secret
  caucus history --election billing --json`,
		Args: cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			return flags.call(cmd, func(ctx context.Context, client caucus.Client) error {
				history, err := client.History(ctx)
				switch {
				case err != nil:
					return err
				case flags.json:
					return report.JSON(cmd.OutOrStdout(), history)
				}
				return printHistory(cmd.OutOrStdout(), history)
			})
		}),
	}
	cmd.Flags().StringVar(&flags.election, "election", "", "show only the election of this `NAME`")
	flags.register(cmd, statusTimeout)
	return cmd
}

func printHistory(w io.Writer, history caucus.History) error {
	if len(history.Terms) == 0 {
		_, err := fmt.Fprintln(w, "No term is on record.")
		return err
	}
	sharded := map[string]bool{}
	for _, term := range history.Terms {
		sharded[term.Election] = sharded[term.Election] || term.Shard > 0
	}
	table := report.Table{Header: []string{"began", "lasted", "election", "leader", "token", "cause"}}
	table.TextColumns = len(table.Header)
	for _, term := range history.Terms {
		election, lasted, cause := term.Election, "running", string(term.Cause)
		if sharded[election] {
			election += " #" + strconv.Itoa(term.Shard)
		}
		if term.Ended != nil {
			lasted = roughly(term.Ended.Sub(term.Began))
		}
		if term.Detail != "" {
			cause += ": " + printable(term.Detail)
		}
		table.Rows = append(table.Rows, []string{
			term.Began.Local().Format("2006-01-02 15:04:05 MST"), lasted, election, term.Leader, strconv.FormatUint(term.Token, 10), cause,
		})
	}
	return table.Print(w)
}

func roughly(d time.Duration) string {
	if d < 10*time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
