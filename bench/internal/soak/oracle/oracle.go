//go:build linux

// Package oracle judges a soak by its records alone. It imports nothing of Caucus, and believes
// nothing that a node says about itself.
package oracle

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/caucus/caucus/bench/internal/soak/record"
)

// Check names a property that is judged.
type Check string

// These are all the checks.
const (
	NoOverlap       Check = "no overlap"
	TokensRise      Check = "tokens rise"
	CheckpointsKept Check = "checkpoints kept"
	TicksOnce       Check = "each tick once"
	Recovers        Check = "owners return"
	Flat            Check = "flat usage"
	StaysUp         Check = "no breakdown"
)

// Violation is a check that failed.
type Violation struct {
	Check Check
	At    time.Duration // as in the record that shows it
	What  string
}

// Report is the verdict, with counts of what it rests on.
type Report struct {
	Violations []Violation

	Span   time.Duration
	Faults map[string]int // by kind
	// Throttled counts the periods in which a host ran into its CPU limit.
	Throttled int64

	Terms int
	// Late counts library terms whose last record was made in time, but written after a successor's first.
	Late int

	Saved, Unconfirmed, Loaded int
	// Missed counts ticks that did not run, which a lost host or a long run may cause.
	Runs, Missed int

	// Recoveries has, for each calm spell, how long it took until every shard had shown work.
	Recoveries []time.Duration
	Trends     []Trend
}

func (r *Report) violate(check Check, at time.Duration, format string, args ...any) {
	r.Violations = append(r.Violations, Violation{check, at, fmt.Sprintf(format, args...)})
}

// Judge checks records, which must be in the order of their file.
func Judge(records []record.Record) Report {
	report := Report{Faults: map[string]int{}}
	shards, samples := map[string][]record.Record{}, map[string][]record.Record{}
	for _, r := range records {
		report.Span = max(report.Span, r.At-records[0].At)
		switch {
		case r.Kind == record.Fault:
			report.Faults[r.Note]++
		case r.Kind == record.Broken:
			report.violate(StaysUp, r.At, "%s %s", r.Host, r.Note)
		case r.Kind == record.Sample:
			samples[r.Host] = append(samples[r.Host], r)
		case r.Shard != "":
			shards[r.Shard] = append(shards[r.Shard], r)
		}
	}
	for _, shard := range slices.Sorted(maps.Keys(shards)) {
		report.checkTerms(shards[shard])
		report.checkCheckpoints(shards[shard])
		report.checkTicks(shards[shard])
	}
	for _, host := range slices.Sorted(maps.Keys(samples)) {
		report.checkUsage(samples[host])
	}
	report.checkCalms(records)
	return report
}

// showsWork reports whether a record was made inside a term.
func showsWork(r record.Record) bool {
	return r.Kind == record.Running || r.Kind == record.Valid || r.Kind == record.Started
}
