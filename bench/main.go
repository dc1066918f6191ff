//go:build linux

// Command bench compares Caucus with etcd and hashicorp/raft on an emulated network.
// docs/benchmark.md has the method.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus/bench/internal/results"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	var out output
	root := newRunCommand(&out)
	root.PersistentFlags().BoolVar(&out.markdown, "markdown", false, "print the tables as Markdown")
	root.PersistentFlags().StringVar(&out.chart, "chart", "failover.svg", "draw the chart in `FILE`, and its dark twin beside it; empty for none")
	root.AddCommand(newShowCommand(&out))
	root.SilenceUsage, root.CompletionOptions.DisableDefaultCmd = true, true
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func newShowCommand(out *output) *cobra.Command {
	return &cobra.Command{
		Use:     "show FILE",
		Short:   "Print and draw results that --save kept",
		Example: "  go -C bench run . show results.json --markdown --chart ../docs/failover.svg",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			data, err := os.ReadFile(args[0])
			if err != nil {
				return err
			}
			var run results.Run
			if err := json.Unmarshal(data, &run); err != nil || len(run.Samples) == 0 {
				return fmt.Errorf("%s holds no results; give a file that --save wrote", args[0])
			}
			return out.present(run)
		},
	}
}

type output struct {
	markdown bool
	chart    string
}

func (o *output) present(run results.Run) error {
	if err := run.Print(os.Stdout, o.markdown); err != nil || o.chart == "" {
		return err
	}
	dark := strings.TrimSuffix(o.chart, ".svg") + "-dark.svg"
	for path, theme := range map[string]results.Theme{o.chart: results.Light(), dark: results.Dark()} {
		svg, err := run.Chart(theme)
		if errors.Is(err, results.ErrNothingToChart) {
			return nil
		}
		if err == nil {
			err = os.WriteFile(path, svg, 0o644)
		}
		if err != nil {
			return err
		}
	}
	fmt.Fprintf(os.Stderr, "Drew %s and %s.\n", o.chart, dark)
	return nil
}
