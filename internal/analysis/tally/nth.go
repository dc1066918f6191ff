package tally

import "math/rand/v2"

// Nth returns the delay that sorting would put at index n, in linear time. It reorders the delays.
func Nth(delays []int64, n int) int64 {
	for {
		// Chance affects only the time taken, and keeps it from hanging on the delays' order.
		pivot := delays[rand.IntN(len(delays))]
		below := partition(delays, pivot)
		if n < below {
			delays = delays[:below]
			continue
		}
		if below == 0 {
			if below = partition(delays, pivot+1); n < below {
				return pivot
			}
		}
		delays, n = delays[below:], n-below
	}
}

// partition moves the delays below a bound to the front, with no branch, and counts them.
func partition(delays []int64, bound int64) int {
	below := 0
	for i, delay := range delays {
		delays[i], delays[below] = delays[below], delay
		below -= int((delay - bound) >> 63)
	}
	return below
}
