//go:build linux

package trial

import (
	"cmp"
	"context"
	"log"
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
	// Networks after the first get only the headline scenarios, on the first and the last system.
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
		systems := p.Systems
		if n > 0 && len(systems) > 2 {
			systems = []cluster.System{systems[0], systems[len(systems)-1]}
		}
		for s, scenario := range p.Scenarios {
			if n > 0 && !scenario.headline {
				continue
			}
			trials := cmp.Or(map[results.Group]int{
				results.Failover: p.Settings.Trials, results.Outage: p.Settings.SlowTrials * outageLengths,
			}[scenario.Group], p.Settings.SlowTrials)
			for index := range trials {
				turn := (float64(index) + float64(s)/float64(len(p.Scenarios))) / float64(trials)
				first := len(jobs)
				for i := range systems {
					place := (i + index + s) % len(systems)
					jobs = append(jobs, job{scenario, network, systems[place], &results.Sample{
						Order: first + place, Group: scenario.Group, Scenario: scenario.Name, Network: network.Label, System: systems[place].Name, Trial: index,
					}, turn})
				}
			}
		}
	}
	return jobs
}

// Run runs the trials until ctx ends, and reports each one that finishes.
func (p Plan) Run(ctx context.Context, report func(results.Sample)) {
	jobs := p.jobs()
	slices.SortStableFunc(jobs, func(a, b job) int { return cmp.Compare(a.turn, b.turn) })
	var running sync.WaitGroup
	slots := make(chan struct{}, p.Settings.Parallel)
	for i, j := range jobs {
		if slots <- struct{}{}; ctx.Err() != nil {
			break
		}
		if i%25 == 0 {
			log.Printf("Trial %d of %d.", i+1, len(jobs))
		}
		running.Go(func() {
			defer func() { <-slots }()
			if err := p.runTrial(ctx, j); err != nil {
				j.sample.Metrics, j.sample.Error = nil, err.Error()
			}
			if ctx.Err() == nil {
				report(*j.sample)
			}
		})
		time.Sleep(stagger)
	}
	running.Wait()
}
