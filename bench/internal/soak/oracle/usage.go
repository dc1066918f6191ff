//go:build linux

package oracle

import (
	"slices"
	"time"

	"github.com/caucus/caucus/bench/internal/soak/record"
)

// ShortestTrend is how long a host must be watched for growth to be told from warming up.
const ShortestTrend = 20 * time.Minute

// Trend compares the second quarter of a stretch with the last. The first quarter is left for heaps
// and histories to fill.
type Trend struct {
	Host        string
	Resource    Resource
	Span        time.Duration
	Early, Late int64
}

// Resource is something that must not grow by more than a tenth, plus its slack.
type Resource string

// These are all the resources.
const (
	Memory      Resource = "median memory"
	Descriptors Resource = "median descriptors"
	Disk        Resource = "least disk"
)

// checkUsage checks one host's samples: those of its disk over the whole soak, and if it is spared,
// those of its last process.
func (r *Report) checkUsage(samples []record.Record) {
	last := samples[len(samples)-1].Usage
	r.Throttled += last.Throttled
	if last.Spared {
		life := samples[slices.IndexFunc(samples, func(s record.Record) bool { return s.Usage.Pid == last.Pid }):]
		r.checkTrend(life, Memory, median, 1<<20, func(u *record.Usage) int64 { return u.Memory })
		r.checkTrend(life, Descriptors, median, 4, func(u *record.Usage) int64 { return u.Descriptors })
	}
	if last.Disk > 0 {
		// A directory grows between snapshots and shrinks at each, so its median mostly tells where in
		// that cycle the restarts fell. A leak raises the size that it shrinks to.
		r.checkTrend(samples, Disk, slices.Min, 0, func(u *record.Usage) int64 { return u.Disk })
	}
}

func median(values []int64) int64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (r *Report) checkTrend(samples []record.Record, resource Resource, summary func([]int64) int64, slack int64, of func(*record.Usage) int64) {
	last, quarter := samples[len(samples)-1], len(samples)/4
	trend := Trend{Host: last.Host, Resource: resource, Span: last.At - samples[0].At}
	if trend.Span < ShortestTrend || quarter == 0 {
		return
	}
	level := func(samples []record.Record) int64 {
		values := make([]int64, len(samples))
		for i, sample := range samples {
			values[i] = of(sample.Usage)
		}
		return summary(values)
	}
	trend.Early, trend.Late = level(samples[quarter:2*quarter]), level(samples[3*quarter:])
	r.Trends = append(r.Trends, trend)
	if trend.Late == 0 {
		r.violate(Flat, last.At, "%s: %s was not measured", last.Host, resource)
	} else if trend.Late > trend.Early+trend.Early/10+slack {
		r.violate(Flat, last.At, "%s: %s grew from %d to %d", last.Host, resource, trend.Early, trend.Late)
	}
}
