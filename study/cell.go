package study

import "math"

// Cell is how one strategy fared at one point of the grid. A margin is half the width of a 95% confidence
// interval. A figure that is undefined is NaN.
type Cell struct {
	Timing Timing
	Nodes  int
	// Connect and Fail are percentages. On a given network, Connect is the share of its pairs with a figure.
	Connect, Fail float64
	Strategy
	// Error is the mean relative error, from 0 for the best leader to 100 for the worst.
	Error Estimate
	// Optimal is the chance of electing a best leader, from 0 to 1.
	Optimal Estimate
	// RobustnessError is the change in Error since the baseline with no failures, as a percentage of it.
	RobustnessError Estimate
	// RobustnessOptimal is the change in Optimal since the baseline, as a fraction of it.
	RobustnessOptimal Estimate
	// Split is the share, from 0 to 1, of connected networks that the failures split. These were drawn again.
	Split  float64
	Trials int
}

// Estimate is a measured figure. The truth is within Margin of Value, 19 times in 20.
type Estimate struct {
	Value, Margin float64
}

// normal95 is how many standard errors a 95% interval reaches to each side.
const normal95 = 1.959964

// sample sums the errors of a run of trials.
type sample struct {
	sum, squares float64
	optimal      int
}

func (s *sample) add(relativeError float64) {
	s.sum += relativeError
	s.squares += relativeError * relativeError
	optimal := 0
	if relativeError <= 0 {
		optimal = 1
	}
	s.optimal += optimal
}

// pool sums samples in fixed point, so that the order in which workers finish changes nothing.
type pool struct {
	sum, squares, optimal int64
}

// poolUnit leaves room for MaxTrials squares of the largest error.
const poolUnit = 1 << 22

func (p *pool) add(s sample) {
	p.sum += int64(math.Round(s.sum * poolUnit))
	p.squares += int64(math.Round(s.squares * poolUnit))
	p.optimal += int64(s.optimal)
}

func (p pool) estimates(trials int) (relativeError, optimal Estimate) {
	n := float64(trials)
	mean := func(sum, squares float64) Estimate {
		if trials == 1 {
			return Estimate{sum, math.NaN()}
		}
		variance := max(squares-sum*sum/n, 0) / (n - 1)
		return Estimate{sum / n, normal95 * math.Sqrt(variance/n)}
	}
	return mean(float64(p.sum)/poolUnit, float64(p.squares)/poolUnit), mean(float64(p.optimal), float64(p.optimal))
}

// compare fills in the robustness measures.
func (c *Cell) compare(baseline Cell) {
	c.RobustnessError = change(c.Error, baseline.Error, 100)
	c.RobustnessOptimal = change(c.Optimal, baseline.Optimal, 1)
	if c.Fail == 0 {
		// The baseline is exactly itself, unless that is undefined.
		c.RobustnessError.Margin, c.RobustnessOptimal.Margin = c.RobustnessError.Value, c.RobustnessOptimal.Value
	}
}

// change returns scale × (now − before) / before. The two come from independent trials, and the margin
// is the first-order one for their ratio.
func change(now, before Estimate, scale float64) Estimate {
	if before.Value == 0 {
		return Estimate{math.NaN(), math.NaN()}
	}
	ratio := now.Value / before.Value
	return Estimate{scale * (ratio - 1), scale * math.Hypot(now.Margin, ratio*before.Margin) / before.Value}
}
