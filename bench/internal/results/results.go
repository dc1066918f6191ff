//go:build linux

// Package results holds a run's measurements, and presents them as tables and charts.
package results

import (
	"slices"
	"time"

	"github.com/caucus/caucus/bench/internal/netlab"
)

// Metric names something that a trial measures.
type Metric string

// Those that end in no unit are counts, or 1 for yes and 0 for no.
const (
	FailoverMs Metric = "failover_ms" // a lower bound unless Recovered
	Recovered  Metric = "recovered"
	Overlapped Metric = "overlapped"
	OverlapMs  Metric = "overlap_ms"
	TokensFell Metric = "tokens_fell"
	Changes    Metric = "changes"
	OneLeader  Metric = "one_leader_pct"
	OutageMs   Metric = "outage_ms"
	Survived   Metric = "survived"
	LeaderRTT  Metric = "leader_mean_rtt_ms"
	BestRTT    Metric = "best_mean_rtt_ms"
	CPU        Metric = "leader_cpu_pct"
	Memory     Metric = "leader_rss_mib"
	HelperCPU  Metric = "helper_cpu_pct"
	HelperMem  Metric = "helper_rss_mib"
	Traffic    Metric = "leader_sent_kb_s"
)

// Group is a kind of scenario. Those of one group measure the same things.
type Group string

const (
	Failover  Group = "failover"
	Partition Group = "partition"
	Noise     Group = "noise"
	Outage    Group = "outage"
	Idle      Group = "idle"
)

// Settings are the choices that shape the measurements.
type Settings struct {
	Trials     int           `json:"trials"`
	SlowTrials int           `json:"slow_trials"`
	Parallel   int           `json:"parallel"`
	Seed       uint64        `json:"seed"`
	Window     time.Duration `json:"window_ns"`
	Blip       time.Duration `json:"blip_ns"`
	Shards     int           `json:"shards"`
	Clients    int           `json:"clients"`
	Terms      int           `json:"terms"`
	Sites      int           `json:"sites"`
}

// Sample is the outcome of one trial.
type Sample struct {
	Order    int                `json:"order"` // in the tables
	Group    Group              `json:"group"`
	Scenario string             `json:"scenario"`
	Network  string             `json:"network"`
	System   string             `json:"system"`
	Trial    int                `json:"trial"`
	Leader   string             `json:"leader,omitempty"` // before any fault
	Metrics  map[Metric]float64 `json:"metrics,omitempty"`
	Packets  netlab.Health      `json:"packets"`
	Error    string             `json:"error,omitempty"` // why there are no metrics
}

// samples is a selection of trials, in the order of the run.
type samples []Sample

func (all samples) where(keep func(Sample) bool) samples {
	return slices.DeleteFunc(slices.Clone(all), func(s Sample) bool { return !keep(s) })
}

func (all samples) in(groups ...Group) samples {
	return all.where(func(s Sample) bool { return slices.Contains(groups, s.Group) })
}

func (all samples) of(system string) samples {
	return all.where(func(s Sample) bool { return s.System == system })
}

// systems lists them in the order in which they first appear.
func (all samples) systems() []string {
	return labels(all, func(s Sample) string { return s.System })
}

// split divides the samples by a label, in the order in which the labels first appear.
func (all samples) split(label func(Sample) string) (parts []samples) {
	for _, key := range labels(all, label) {
		parts = append(parts, all.where(func(s Sample) bool { return label(s) == key }))
	}
	return parts
}

// labels returns the distinct labels of some things, in the order in which they first appear.
func labels[T any](things []T, label func(T) string) (distinct []string) {
	for _, thing := range things {
		if key := label(thing); !slices.Contains(distinct, key) {
			distinct = append(distinct, key)
		}
	}
	return distinct
}

// values is one metric's measurements, in rising order.
type values []float64

func (all samples) values(metric Metric) (v values) {
	for _, s := range all {
		if value, measured := s.Metrics[metric]; measured {
			v = append(v, value)
		}
	}
	slices.Sort(v)
	return v
}

func (v values) median() float64 { return (v[(len(v)-1)/2] + v[len(v)/2]) / 2 }

// p90 is by nearest rank.
func (v values) p90() float64 { return v[(9*len(v)+9)/10-1] }

func (v values) mean() float64 { return v.sum() / float64(len(v)) }

func (v values) sum() (sum float64) {
	for _, value := range v {
		sum += value
	}
	return sum
}
