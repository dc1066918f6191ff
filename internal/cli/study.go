package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/analysis/report"
	"github.com/caucus/caucus/study"
)

func newStudyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "study",
		Short: "Measure how well each rule elects as links fail",
		Long: `Fail links at random, elect a leader under each rule, and measure how far it is from the best.

With no flags this is the experiment of Chin, Choi and Lee (1994), on 630,000 random networks.
The same seed gives the same figures on any number of cores.`,
		Example: `  caucus study --html study.html
  caucus study --nodes 50 --connect 20 --fail 10,30 --timing all --csv
  caucus study --network pings.csv --rule all`,
	}
	flags := addStudyFlags(cmd)
	cmd.Args = flags.takeCSVPath
	cmd.RunE = action(func(cmd *cobra.Command, _ []string) error {
		progress := startProgress(cmd.ErrOrStderr())
		defer progress.stop()
		grid, origin, err := flags.grid(cmd, progress)
		if err != nil {
			return err
		}
		cells, err := runStudy(cmd, grid, progress)
		if err != nil {
			return err
		}
		origin.Command = commandLine(cmd, nil)
		pings := grid.Network != nil && grid.Network.Kind() == delay.Pings
		return flags.write(cmd, report.Study{Cells: cells, Seed: grid.Seed, Network: flags.network, Pings: pings, Origin: origin})
	})
	return cmd
}

func runStudy(cmd *cobra.Command, grid study.Grid, progress *progress) ([]study.Cell, error) {
	grid.Progress = progress.step("Electing")
	cells, err := grid.Run(cmd.Context())
	progress.pause()
	switch {
	case err != nil && cmd.Context().Err() != nil:
		return nil, &exitError{exitInterrupted, errors.New("the study was interrupted, and nothing was written")}
	case errors.Is(err, study.ErrRarelyConnected) && grid.Network == nil:
		return nil, &exitError{exitUsage, err}
	}
	return cells, err
}

// write tries every output, so that one bad path does not lose a long run. Printing comes last,
// since a closed pipe ends the process.
func (f *studyFlags) write(cmd *cobra.Command, result report.Study) error {
	show := result.Print
	if f.json {
		show = result.JSON
	} else if f.csv == toStdout {
		show = result.CSV
	}
	save := func(path string, render func(io.Writer) error) error {
		if path == "" {
			return nil
		}
		if err := report.WriteFile(path, render); err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s.\n", path)
		return nil
	}
	err := save(f.html, result.HTML)
	if f.csv != toStdout {
		err = cmp.Or(err, save(f.csv, result.CSV))
	}
	return cmp.Or(err, show(cmd.OutOrStdout()))
}
