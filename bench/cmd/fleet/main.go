//go:build linux

// Command fleet compares Caucus with etcd's concurrency package on many shards, elections and
// clients. It needs root, for a network namespace of its own. docs/benchmark.md has the method.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"charm.land/lipgloss/v2"
	"charm.land/lipgloss/v2/table"
	"github.com/spf13/cobra"
)

// programsVariable names the built executables, and marks the process that runs inside the namespace.
const programsVariable = "FLEET_PROGRAMS"

type settings struct {
	systems, scenarios             []string
	trials, clients, shards, terms int
	programs                       string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	s := settings{programs: os.Getenv(programsVariable)}
	root := &cobra.Command{
		Use: "fleet", Short: "Compare Caucus with etcd on many shards, elections and clients",
		Example: "  go -C bench run ./cmd/fleet --scenarios shards,churn", Args: cobra.NoArgs, SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if s.programs == "" {
				return buildAndIsolate(cmd.Context())
			}
			return s.run(cmd.Context())
		},
	}
	flags := root.Flags()
	flags.StringSliceVar(&s.systems, "systems", []string{"caucus", "etcd"}, "which to compare")
	flags.StringSliceVar(&s.scenarios, "scenarios", scenarioNames(), "which to run")
	flags.IntVar(&s.trials, "trials", 3, "how many times to run the scenarios that compare")
	flags.IntVar(&s.clients, "clients", 20, "how many client processes own the shards")
	flags.IntVar(&s.shards, "shards", 10_000, "how many shards they own")
	flags.IntVar(&s.terms, "terms", 1_000_000, "how many terms the endurance scenario takes")
	err := root.ExecuteContext(ctx)
	if stop(); err != nil {
		os.Exit(1)
	}
}

// buildAndIsolate runs this program again where loopback is its own, so that every packet is the benchmark's.
func buildAndIsolate(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "caucus-fleet-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", dir+"/",
		"./cmd/fleet-client", "github.com/caucus/caucus/cmd/caucus", "go.etcd.io/etcd/server/v3")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build, which must run in bench/: %w: %s", err, out)
	}
	inner := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	inner.Env, inner.Stdout, inner.Stderr = append(os.Environ(), programsVariable+"="+dir), os.Stdout, os.Stderr
	inner.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	return inner.Run()
}

func (s settings) run(ctx context.Context) error {
	if out, err := exec.CommandContext(ctx, "ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
		return fmt.Errorf("ip link set lo up: %w: %s", err, out)
	}
	var results results
	for _, name := range s.scenarios {
		i := slices.Index(scenarioNames(), name)
		if i < 0 {
			return fmt.Errorf("there is no scenario %q; choose from %v", name, scenarioNames())
		}
		systems, trials := []string{"caucus"}, 1
		if scenarios[i].compares {
			systems, trials = s.systems, s.trials
		}
		for range trials {
			for _, system := range systems {
				fmt.Fprintf(os.Stderr, "%s on %s\n", name, system)
				record := func(figure string, value float64) { results.add(figure, system, value) }
				if err := scenarios[i].run(ctx, s, system, record); err != nil {
					return fmt.Errorf("%s on %s: %w", name, system, err)
				}
			}
		}
	}
	_, err := fmt.Println(results.table(s.systems))
	return err
}

// results holds each figure's samples, in the order first seen.
type results struct {
	figures []string
	samples map[[2]string][]float64
}

func (r *results) add(figure, system string, value float64) {
	if r.samples == nil {
		r.samples = map[[2]string][]float64{}
	}
	if !slices.Contains(r.figures, figure) {
		r.figures = append(r.figures, figure)
	}
	key := [2]string{figure, system}
	r.samples[key] = append(r.samples[key], value)
	fmt.Fprintf(os.Stderr, "  %s: %.1f\n", figure, value)
}

func (r *results) table(systems []string) *table.Table {
	t := table.New().Border(lipgloss.MarkdownBorder()).BorderTop(false).BorderBottom(false).
		StyleFunc(func(_, _ int) lipgloss.Style { return lipgloss.NewStyle().Padding(0, 1) }).
		Headers(append([]string{"median"}, systems...)...)
	for _, figure := range r.figures {
		row := []string{figure}
		for _, system := range systems {
			cell := ""
			if samples := slices.Sorted(slices.Values(r.samples[[2]string{figure, system}])); len(samples) > 0 {
				cell = fmt.Sprintf("%.1f", samples[len(samples)/2])
			}
			row = append(row, cell)
		}
		t.Row(row...)
	}
	return t
}
