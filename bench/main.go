//go:build linux

// Command bench measures Caucus beside its peers, and gives every speed figure in the docs.
// docs/benchmark.md has the method.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus/bench/internal/netlab"
	"github.com/caucus/caucus/bench/internal/results"
)

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := netlab.UntilSignal()
	var file, docs string
	root := newRunCommand(&file)
	root.PersistentFlags().StringVar(&file, "results", "results.json", "the `FILE` of saved results; a run replaces only its own parts there")
	withResults := func(use func(results.Run) error) func(*cobra.Command, []string) error {
		return func(*cobra.Command, []string) error {
			run, err := results.Load(file)
			if err != nil {
				return err
			}
			return use(run)
		}
	}
	publishCommand := &cobra.Command{
		Use: "publish", Short: "Rewrite the tables and charts of the docs from the saved results", Args: cobra.NoArgs,
		RunE: withResults(func(run results.Run) error { return publish(run, docs) }),
	}
	publishCommand.Flags().StringVar(&docs, "docs", "../docs", "the `DIR` of benchmark.md and img")
	root.AddCommand(publishCommand, &cobra.Command{
		Use: "show", Short: "Print the saved results", Args: cobra.NoArgs,
		RunE: withResults(func(run results.Run) error { return run.Print(os.Stdout) }),
	})
	root.SilenceUsage, root.CompletionOptions.DisableDefaultCmd = true, true
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func publish(run results.Run, docs string) error {
	path := filepath.Join(docs, "benchmark.md")
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, []byte(run.Rewrite(string(page))), 0o644); err != nil {
		return err
	}
	for name, draw := range map[string]func(results.Theme) ([]byte, error){"failover": run.Chart, "failover-curve": run.Curve} {
		for suffix, theme := range map[string]results.Theme{".svg": results.Light(), "-dark.svg": results.Dark()} {
			svg, err := draw(theme)
			if err == nil {
				err = os.WriteFile(filepath.Join(docs, "img", name+suffix), svg, 0o644)
			}
			if errors.Is(err, results.ErrNothingToChart) {
				log.Printf("%s is as it was: %v.", name+suffix, err)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}
