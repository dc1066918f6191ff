package route

import (
	"slices"
	"time"
)

const (
	// gaugeWindow is the number of probe intervals that a figure looks back on.
	gaugeWindow = 16
	// The first eagerSamples count at once, and firstSamples of them make a figure.
	eagerSamples = 4
	firstSamples = 3
	// A change within both of these, or within the link's own jitter, is not worth telling.
	smallChange      = 500 * time.Microsecond
	smallChangeShare = 0.03
)

// gauge smooths a link's round trips. Queues and busy processors only ever add delay, so it keeps
// the best sample of each interval, and its figure is the lower quartile of those.
type gauge struct {
	samples [gaugeWindow]time.Duration
	count   int
	best    time.Duration // in this interval; 0 if there was none
	figure  time.Duration // 0 until measured
	jitter  time.Duration // the interquartile range
}

func (g *gauge) observe(rtt time.Duration) {
	if g.best == 0 || rtt < g.best {
		g.best = rtt
	}
	if g.count < eagerSamples {
		g.endInterval()
	}
}

func (g *gauge) endInterval() {
	sample := g.best
	if sample == 0 {
		return
	}
	slot := &g.samples[g.count%gaugeWindow]
	g.best = 0
	g.count++
	if *slot == sample {
		return
	}
	*slot = sample
	if n := min(g.count, gaugeWindow); n >= firstSamples {
		sorted := g.samples
		slices.Sort(sorted[:n])
		quarter := (n - 1) / 4
		g.figure, g.jitter = sorted[quarter], sorted[n-1-quarter]-sorted[quarter]
	}
}

// movedFrom reports whether the round trip has really changed since the figure was told.
func (g *gauge) movedFrom(told time.Duration) bool {
	return (g.figure - told).Abs() > max(smallChange, time.Duration(smallChangeShare*float64(told)), g.jitter)
}
