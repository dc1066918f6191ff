package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/analysis/report"
	"github.com/caucus/caucus/study"
	"github.com/caucus/caucus/vote"
)

const toStdout = "-"

type studyFlags struct {
	// paper starts as the paper's grid, and takes the flags that need no parsing.
	paper                         study.Grid
	connect, fail, timings, rules []string
	// networks has each value of --network, so that a second is refused and does not replace the first.
	networks           []string
	network, csv, html string
	json               bool
	readOptions        func() delay.ReadOptions
}

func addStudyFlags(cmd *cobra.Command) *studyFlags {
	f := &studyFlags{paper: study.Paper(), readOptions: addLatencyFlags(cmd)}
	flags := cmd.Flags()
	flags.IntSliceVar(&f.paper.Nodes, "nodes", f.paper.Nodes, "`sizes` of the random networks")
	flags.StringSliceVar(&f.connect, "connect", spellAll(f.paper.Connect), "`percentages` of pairs that are linked")
	flags.StringSliceVar(&f.fail, "fail", spellAll(f.paper.Fail), "`percentages` of links that fail; 0 always runs")
	flags.StringSliceVar(&f.timings, "timing", spellAll(f.paper.Timings), "`when` links fail: lasting, passing, later or all")
	flags.StringSliceVar(&f.rules, "rule", spellAll(f.paper.Rules), "`rules` to compare; also lowest-id, mean, quorum or all")
	flags.IntVar(&f.paper.Trials, "trials", f.paper.Trials, "networks for each cell; unless given, a tenth as many above 100 nodes, and a hundredth above 300")
	flags.Uint64Var(&f.paper.Seed, "seed", f.paper.Seed, "seed of the random numbers")
	flags.StringArrayVar(&f.networks, "network", nil, "fail the links of this `file` of latencies (- for stdin), not of random networks")
	flags.BoolVar(&f.json, "json", false, "print every cell as JSON")
	flags.StringVar(&f.csv, "csv", "", "print every cell as CSV, or save it to `file`")
	flags.Lookup("csv").NoOptDefVal = toStdout
	flags.StringVar(&f.html, "html", "", "also draw the figures in this HTML `file`")
	return f
}

// takeCSVPath lets --csv take its file after a space, as --html does, although the file is optional.
func (f *studyFlags) takeCSVPath(_ *cobra.Command, args []string) error {
	if len(args) > 0 && f.csv == toStdout && strings.HasSuffix(strings.ToLower(args[0]), ".csv") {
		f.csv, args = args[0], args[1:]
	}
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; join lists with commas, and give a file as --network FILE or --csv=FILE", args[0])
	}
	return nil
}

func (f *studyFlags) grid(cmd *cobra.Command, progress *progress) (grid study.Grid, origin report.Origin, err error) {
	given := cmd.Flags().Changed
	f.network = cmp.Or(f.networks...)
	switch {
	case len(f.networks) > 1:
		return grid, origin, usageErrorf("--network takes one file; put all the figures in one")
	case f.json && f.csv == toStdout:
		return grid, origin, usageErrorf("--json and --csv both print; drop one, or save with --csv=FILE")
	case given("network") && f.network == "":
		return grid, origin, usageErrorf("--network needs a file")
	case f.html != "" && f.html == f.csv:
		return grid, origin, usageErrorf("--csv and --html name one file; give each its own")
	case given("network") && (given("nodes") || given("connect")):
		return grid, origin, usageErrorf("--nodes and --connect describe random networks; drop them, or drop --network")
	case !given("network") && (given("links") || given("column")):
		return grid, origin, usageErrorf("--links and --column say how to read a file; add --network FILE")
	}
	if grid, err = f.parseLists(); err != nil {
		return grid, origin, &exitError{exitUsage, err}
	}
	largest := slices.Max(grid.Nodes)
	if f.network != "" {
		read, err := readLatencies(cmd, []string{f.network}, f.readOptions(), progress, f.csv, f.html)
		if err != nil {
			return grid, origin, err
		}
		grid.Network, origin, largest = read.network, read.origin, read.network.Len()
	}
	if fewer := affordableTrials(grid.Trials, largest); fewer < grid.Trials && !given("trials") {
		grid.Trials = fewer
		fmt.Fprintf(cmd.ErrOrStderr(), "Note: on %d nodes the default is %d trials a cell; --trials narrows the margins.\n", largest, fewer)
	}
	return grid, origin, nil
}

// affordableTrials keeps a large network's study to seconds or minutes, where it would take hours.
func affordableTrials(trials, nodes int) int {
	switch {
	case nodes > 300:
		return trials / 100
	case nodes > 100:
		return trials / 10
	}
	return trials
}

func (f *studyFlags) parseLists() (grid study.Grid, err error) {
	grid = f.paper
	if grid.Connect, err = parseList("connect", f.connect, nil, parsePercentage); err != nil {
		return grid, err
	}
	if grid.Fail, err = parseList("fail", f.fail, nil, parsePercentage); err != nil {
		return grid, err
	}
	if grid.Rules, err = parseList("rule", f.rules, vote.Rules(), vote.ParseRule); err != nil {
		return grid, err
	}
	asTiming := func(name string) (study.Timing, error) { return study.Timing(name), nil }
	if grid.Timings, err = parseList("timing", f.timings, study.Timings(), asTiming); err != nil {
		return grid, err
	}
	return grid, grid.Validate()
}

// parseList reads a flag's values. If there is a list of all, "all" stands for it.
func parseList[T any](flag string, texts []string, all []T, parse func(string) (T, error)) (values []T, err error) {
	if all != nil && slices.Equal(texts, []string{"all"}) {
		return all, nil
	}
	for _, text := range texts {
		value, err := parse(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", flag, err)
		}
		values = append(values, value)
	}
	return values, nil
}

func parsePercentage(text string) (float64, error) {
	number, signed := strings.CutSuffix(text, "%")
	value, err := strconv.ParseFloat(number, 64)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%q is not a percentage; write a list such as 10,20,30", text)
	case !signed && 0 < value && value < 1:
		return 0, fmt.Errorf("%s is ambiguous; write %.6g for %.6[2]g%%, or %[1]s%% if you mean that", text, 100*value)
	}
	return value, nil
}

func spellAll[T any](values []T) (texts []string) {
	for _, value := range values {
		texts = append(texts, fmt.Sprint(value))
	}
	return texts
}
