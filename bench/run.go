//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus/bench/internal/cluster"
	"github.com/caucus/caucus/bench/internal/netlab"
	"github.com/caucus/caucus/bench/internal/results"
	"github.com/caucus/caucus/bench/internal/trial"
)

type runFlags struct {
	settings                     results.Settings
	systems, scenarios, networks []string
	matrix, caucus, save         string
	keep                         bool
}

func newRunCommand(out *output) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Compare Caucus with etcd and hashicorp/raft on an emulated network",
		Long: `Compare Caucus with etcd and hashicorp/raft: real processes, each in a network namespace.
It needs Linux, root and iproute2. Paths are relative to bench/. Ctrl-C reports what has finished.`,
		Example: `  go -C bench run . --save results.json
  go -C bench run . --systems caucus,etcd --scenarios kill --net eu-west-1,us-east-1,sa-east-1`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			run, err := f.measure(cmd.Context())
			if err != nil {
				return err
			}
			return errors.Join(save(f.save, run), out.present(run), unmeasured(run), context.Cause(cmd.Context()))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&f.systems, "systems", []string{"caucus", "caucus-tuned", "etcd", "etcd-tuned", "raft", "raft-tuned", "etcd-election-watch"}, "the systems, or all")
	flags.StringSliceVar(&f.scenarios, "scenarios", []string{"all"}, "scenarios, or the groups failover, partition, noise and outage")
	flags.StringArrayVar(&f.networks, "net", []string{"wan", "lan"}, "wan, lan, lan:N or `REGION,...`; may be repeated, and all but the first get only kill, isolate and term")
	flags.StringVar(&f.matrix, "matrix", "../delay/aws.csv", "CSV `FILE` of the regions' round trips, in ms")
	flags.IntVar(&f.settings.Trials, "trials", 15, "trials of each failover scenario, and of placement")
	flags.IntVar(&f.settings.SlowTrials, "slow-trials", 3, "trials of each other scenario")
	flags.IntVar(&f.settings.Parallel, "parallel", min(7*runtime.NumCPU(), 32), "clusters that run at once")
	flags.Uint64Var(&f.settings.Seed, "seed", 1, "decides start order, the moment of a fault, cuts, loss and jitter")
	flags.DurationVar(&f.settings.Window, "window", 20*time.Second, "length of the partition, noise and idle scenarios")
	flags.DurationVar(&f.settings.Blip, "blip", 740*time.Millisecond, "length of each outage in the blip scenario")
	flags.DurationVar(&f.settings.Tuned, "tuned", 500*time.Millisecond, "election timeout of the tuned peers; the tuned Caucus rides out half of it")
	flags.StringVar(&f.caucus, "caucus", "", "measure this executable `FILE`, and not the checkout")
	flags.StringVar(&f.save, "save", "", "keep every sample in `FILE`, as JSON")
	flags.BoolVar(&f.keep, "keep", false, "keep each trial's data, logs and beats")
	return cmd
}

func (f *runFlags) plan() (plan trial.Plan, err error) {
	plan = trial.Plan{Settings: f.settings, Keep: f.keep}
	if s := f.settings; min(s.Trials, s.SlowTrials, s.Parallel) < 1 || min(s.Window, s.Blip, s.Tuned) <= 0 {
		return plan, errors.New("counts and times must be positive")
	}
	plan.Systems, err = pick(f.systems, cluster.Systems(f.settings.Tuned), func(s cluster.System) []string { return []string{s.Name} })
	if err != nil {
		return plan, fmt.Errorf("--systems: %w", err)
	}
	plan.Scenarios, err = pick(f.scenarios, trial.Scenarios(), func(s trial.Scenario) []string { return []string{s.Name, string(s.Group)} })
	if err != nil {
		return plan, fmt.Errorf("--scenarios: %w", err)
	}
	table, err := os.ReadFile(f.matrix)
	if err != nil {
		return plan, fmt.Errorf("--matrix: %w; run 'go -C bench run .' in a checkout", err)
	}
	for i, label := range f.networks {
		network, err := netlab.Select(label, strings.NewReader(string(table)))
		if err != nil {
			return plan, fmt.Errorf("--net: %w", err)
		}
		if slices.Index(f.networks, label) == i {
			plan.Networks = append(plan.Networks, network)
		}
	}
	return plan, nil
}

// pick returns the choices that answer to any of the wanted names. All answer to "all".
func pick[T any](wanted []string, choices []T, namesOf func(T) []string) (picked []T, err error) {
	known := []string{"all"}
	for _, choice := range choices {
		names := namesOf(choice)
		known = append(known, names...)
		if slices.ContainsFunc(wanted, func(name string) bool { return name == "all" || slices.Contains(names, name) }) {
			picked = append(picked, choice)
		}
	}
	if len(wanted) == 0 || slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(known, name) }) {
		slices.Sort(known)
		return nil, fmt.Errorf("cannot use %q; choose from %s", strings.Join(wanted, ","), strings.Join(slices.Compact(known), ", "))
	}
	return picked, nil
}

func (f *runFlags) measure(ctx context.Context) (run results.Run, err error) {
	plan, err := f.plan()
	if err != nil {
		return run, err
	}
	if err := errors.Join(netlab.Check(), checkWritable(f.save)); err != nil {
		return run, err
	}
	if plan.Dir, err = os.MkdirTemp("", "caucus-bench-"); err != nil {
		return run, err
	}
	if f.keep {
		fmt.Fprintln(os.Stderr, "The trials' files are in", plan.Dir)
	} else {
		defer os.RemoveAll(plan.Dir)
	}
	fmt.Fprintln(os.Stderr, "Building the systems.")
	plan.Programs = cluster.Programs(plan.Dir)
	if err := plan.Programs.Build(ctx, plan.Systems, f.caucus); err != nil {
		return run, err
	}
	run = results.Run{
		Date: time.Now(), Settings: f.settings, Networks: plan.Networks,
		Machine: fmt.Sprintf("%d cores of %s/%s with %s", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version()),
	}
	for _, system := range plan.Systems {
		run.Systems = append(run.Systems, system.Name)
	}
	run.Samples = plan.Run(ctx, func(started, total int) {
		if started%(total/20+1) == 0 {
			fmt.Fprintf(os.Stderr, "Trial %d of %d, after %v.\n", started, total, time.Since(run.Date).Round(time.Second))
		}
	})
	return run, nil
}

// checkWritable finds a bad path before a long run, not after it.
func checkWritable(path string) error {
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return fmt.Errorf("--save: %w", err)
	}
	return file.Close()
}

func save(path string, run results.Run) error {
	data, err := json.Marshal(run)
	if path == "" || len(run.Samples) == 0 || err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}

// unmeasured names the trials that gave no measurement. A bad result is no error.
func unmeasured(run results.Run) (err error) {
	for _, s := range run.Samples {
		if s.Error != "" {
			err = errors.Join(err, fmt.Errorf("%s, %s, %s, trial %d gave no measurement: %s", s.System, s.Scenario, s.Network, s.Trial, s.Error))
		}
	}
	return err
}
