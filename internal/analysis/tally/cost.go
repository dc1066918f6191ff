package tally

import "time"

// RelativeError places a cost between the best, 0, and the worst, 100. It is 0 if they are equal.
func RelativeError(cost, best, worst time.Duration) float64 {
	return 100 * (float64(cost-best) / float64(max(worst-best, 1)))
}
