//go:build linux

package oracle

import (
	"slices"
	"time"

	"github.com/caucus/caucus/bench/internal/soak/record"
)

// ShortestTrend is how long a host must be watched for growth to be told from warming up.
const ShortestTrend = 20 * time.Minute

// Trend compares the median in the second quarter of a stretch with that in the last. The first
// quarter is left for heaps and histories to fill.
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
	Memory      Resource = "memory"
	Descriptors Resource = "descriptors"
	Disk        Resource = "disk"
)

// checkUsage checks one host's samples: those of its disk over the whole soak, and if it is spared,
// those of its last process.
func (r *Report) checkUsage(samples []record.Record) {
	last := samples[len(samples)-1].Usage
	r.Throttled += last.Throttled
	if last.Spared {
		life := samples[slices.IndexFunc(samples, func(s record.Record) bool { return s.Usage.Pid == last.Pid }):]
		r.checkTrend(life, Memory, 1<<20, func(u *record.Usage) int64 { return u.Memory })
		r.checkTrend(life, Descriptors, 4, func(u *record.Usage) int64 { return u.Descriptors })
	}
	if last.Disk > 0 {
		r.checkTrend(samples, Disk, 0, func(u *record.Usage) int64 { return u.Disk })
	}
}

func (r *Report) checkTrend(samples []record.Record, resource Resource, slack int64, of func(*record.Usage) int64) {
	last, quarter := samples[len(samples)-1], len(samples)/4
	trend := Trend{Host: last.Host, Resource: resource, Span: last.At - samples[0].At}
	if trend.Span < ShortestTrend || quarter == 0 {
		return
	}
	median := func(samples []record.Record) int64 {
		values := make([]int64, len(samples))
		for i, sample := range samples {
			values[i] = of(sample.Usage)
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	trend.Early, trend.Late = median(samples[quarter:2*quarter]), median(samples[3*quarter:])
	if r.Trends = append(r.Trends, trend); trend.Late > trend.Early+trend.Early/10+slack {
		r.violate(Flat, last.At, "%s: %s grew from %d to %d", last.Host, resource, trend.Early, trend.Late)
	}
}
