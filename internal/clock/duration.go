package clock

import (
	"context"
	"time"
)

// Sleep waits for d, or until ctx ends, and reports whether it waited to the end. Like every timer,
// it may stand still through a suspend, so read [Now] afterwards if a lease is at stake.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Milliseconds keeps the fraction that [time.Duration.Milliseconds] drops.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
