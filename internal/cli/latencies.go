package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus/delay"
)

// addLatencyFlags adds the flags that say how to read a file of latencies, and returns what they say.
func addLatencyFlags(cmd *cobra.Command) func() delay.ReadOptions {
	links := cmd.Flags().Bool("links", false, "the file's figures are one-way delays of links, not pings between hosts")
	column := cmd.Flags().String("column", "", "the `name` or number of the file's column of delays (default: the typical one)")
	return func() delay.ReadOptions {
		if *links {
			return delay.ReadOptions{Kind: delay.Links, Column: *column}
		}
		return delay.ReadOptions{Column: *column}
	}
}

// readLatencies reads a file, or standard input for "-", and says on stderr how it was understood.
func readLatencies(cmd *cobra.Command, path string, options delay.ReadOptions) (network *delay.Network, reading delay.Reading, err error) {
	if path != "-" {
		network, reading, err = delay.ReadFile(path, options)
	} else if network, reading, err = delay.Read(cmd.InOrStdin(), options); err != nil {
		err = fmt.Errorf("cannot read standard input: %w", err)
	}
	if err != nil {
		return nil, reading, err
	}
	measured, missing := network.Pairs()
	column := ""
	if reading.Column != "" {
		column = fmt.Sprintf(", column %.60q", reading.Column)
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Read %s of %s%s: %d sites, %d pairs measured, %d missing.\n",
		reading.Format, network.Kind(), column, network.Len(), measured, missing)
	for _, note := range reading.Notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "Note:", note)
	}
	return network, reading, nil
}
