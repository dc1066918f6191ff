//go:build linux

package trial

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/caucus/caucus/bench/internal/cluster"
	"github.com/caucus/caucus/bench/internal/netlab"
	"github.com/caucus/caucus/bench/internal/results"
)

// stagger spaces out cluster starts, the one costly moment of a trial.
const stagger = 200 * time.Millisecond

// Plan is a set of trials.
type Plan struct {
	Settings  results.Settings
	Systems   []cluster.System
	Scenarios []Scenario
	// Networks after the first get only the headline scenarios.
	Networks []netlab.Matrix
	Programs cluster.Programs
	Dir      string // for each trial's data, logs and beats
	Keep     bool   // leave them there
}

type job struct {
	scenario Scenario
	network  netlab.Matrix
	system   cluster.System
	sample   *results.Sample
	// turn, from 0 to 1, spreads each scenario's trials over the whole run.
	turn float64
}

// jobs lists the trials in the order of the tables. The systems of one trial are neighbours, and so
// meet the same load on the machine; which goes first rotates.
func (p Plan) jobs() (jobs []job) {
	for n, network := range p.Networks {
		for s, scenario := range p.Scenarios {
			if n > 0 && !scenario.headline {
				continue
			}
			trials := p.Settings.SlowTrials
			if scenario.Group == results.Failover || scenario.Group == results.Placement {
				trials = p.Settings.Trials
			}
			for index := range trials {
				turn := (float64(index) + float64(s)/float64(len(p.Scenarios))) / float64(trials)
				for i := range p.Systems {
					system := p.Systems[(i+index+s)%len(p.Systems)]
					jobs = append(jobs, job{scenario, network, system, &results.Sample{
						Group: scenario.Group, Scenario: scenario.Name, Network: network.Label, System: system.Name, Trial: index,
					}, turn})
				}
			}
		}
	}
	return jobs
}

// Run runs the trials, and tells progress of each start. If ctx ends, it returns those that finished.
func (p Plan) Run(ctx context.Context, progress func(started, total int)) (samples []results.Sample) {
	jobs := p.jobs()
	var running sync.WaitGroup
	slots := make(chan struct{}, p.Settings.Parallel)
	for i, j := range slices.SortedStableFunc(slices.Values(jobs), func(a, b job) int { return cmp.Compare(a.turn, b.turn) }) {
		if slots <- struct{}{}; ctx.Err() != nil {
			break
		}
		progress(i+1, len(jobs))
		running.Go(func() {
			defer func() { <-slots }()
			if err := p.runTrial(ctx, j); err != nil && ctx.Err() == nil {
				j.sample.Metrics, j.sample.Error = nil, err.Error()
			}
		})
		time.Sleep(stagger)
	}
	running.Wait()
	for _, j := range jobs {
		if j.sample.Metrics != nil || j.sample.Error != "" {
			samples = append(samples, *j.sample)
		}
	}
	return samples
}
