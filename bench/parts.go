//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/caucus/caucus/bench/internal/analysis"
	"github.com/caucus/caucus/bench/internal/cluster"
	"github.com/caucus/caucus/bench/internal/features"
	"github.com/caucus/caucus/bench/internal/fleet"
	"github.com/caucus/caucus/bench/internal/part"
	"github.com/caucus/caucus/bench/internal/results"
	"github.com/caucus/caucus/bench/internal/steer"
	"github.com/caucus/caucus/bench/internal/trial"
)

// benchPart is one that --parts can name.
type benchPart struct {
	name string
	// sleepy parts mostly wait, so neighbours that are sleepy run at once.
	sleepy bool
	// run measures it. If run is nil, the part is trials of these systems, scenarios and networks.
	run                          func(context.Context, part.Lab) error
	systems, scenarios, networks []string
}

// parts lists them in the order in which they run, the most wanted first.
func (f *runFlags) parts() []benchPart {
	defaults, wan := []string{"caucus", "caucus-library", "raft", "etcd"}, []string{"wan"}
	return []benchPart{
		{name: results.FailoverPart, systems: defaults, scenarios: []string{"failover"}, networks: []string{"wan", "lan", "europe", "south"}},
		{name: results.CurvePart, scenarios: []string{"isolate", "outage"}, networks: wan, systems: []string{
			"caucus@250ms", "caucus", "caucus@2s", "raft", "raft@2s", "raft@3s", "etcd@500ms", "etcd", "etcd@2s",
		}},
		{name: results.FaultsPart, sleepy: true, systems: defaults, scenarios: []string{"partition", "noise", "idle"}, networks: wan},
		{name: "engines", sleepy: true, run: f.servers.Run},
		{name: "steer", sleepy: true, run: steer.Run},
		{name: "fleet", run: fleet.Compare},
		{name: "features", run: features.Run},
		{name: "scale", run: fleet.Scale},
		{name: "analysis", run: analysis.Run}, // last, since its gigabytes of fresh memory can stall a virtual machine
	}
}

// plan returns a part's trials. The flags, where given, replace its own lists.
func (f *runFlags) plan(p benchPart, lab part.Lab) (plan trial.Plan, err error) {
	or := func(given, own []string) []string {
		if len(given) > 0 {
			return given
		}
		return own
	}
	plan = trial.Plan{Settings: lab.Settings, Programs: cluster.Programs(lab.Programs), Dir: lab.Dir, Keep: f.keep}
	for _, name := range or(f.systems, p.systems) {
		system, err := cluster.Named(name)
		if err != nil {
			return plan, fmt.Errorf("--systems: %w", err)
		}
		plan.Systems = append(plan.Systems, system)
	}
	for _, label := range or(f.networks, p.networks) {
		network, err := lab.Network(label)
		if err != nil {
			return plan, fmt.Errorf("--net: %w", err)
		}
		plan.Networks = append(plan.Networks, network)
	}
	plan.Scenarios, err = pick("--scenarios", or(f.scenarios, p.scenarios), trial.Scenarios(), func(s trial.Scenario) []string { return []string{s.Name, string(s.Group)} })
	return plan, err
}

// measure runs a part in this process.
func (f *runFlags) measure(ctx context.Context, p benchPart, lab part.Lab) error {
	if p.run != nil {
		return p.run(ctx, lab)
	}
	plan, err := f.plan(p, lab)
	if err == nil {
		plan.Run(ctx, func(sample results.Sample) {
			record := results.Record{Sample: &sample}
			if sample.Error != "" {
				record.Failed = fmt.Sprintf("%s, %s, %s, trial %d: %s", sample.System, sample.Scenario, sample.Network, sample.Trial, sample.Error)
			}
			lab.Report(record)
		})
	}
	return cmp.Or(err, context.Cause(ctx))
}

// pick returns the choices that answer to any of the wanted names. All answer to "all".
func pick[T any](flag string, wanted []string, choices []T, namesOf func(T) []string) (picked []T, err error) {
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
		return nil, fmt.Errorf("%s: cannot use %q; choose from %s", flag, strings.Join(wanted, ","), strings.Join(slices.Compact(known), ", "))
	}
	return picked, nil
}
