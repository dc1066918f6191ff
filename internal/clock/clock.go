// Package clock reads the time that leases are measured in, and has what package time lacks.
package clock

import (
	"math"
	"time"
)

// Time is an instant on one host's clock, in nanoseconds from an arbitrary start.
// Instants from different hosts cannot be compared.
type Time int64

// Never is later than every instant.
const Never Time = math.MaxInt64

// Add returns the instant d after t.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns the time from earlier to t.
func (t Time) Sub(earlier Time) time.Duration { return time.Duration(t - earlier) }

// Source reads a clock. Now is the real one.
type Source func() Time

// Runtime returns a source that follows package time, and so follows a test's fake time.
// It may stand still through a suspend.
func Runtime() Source {
	start := time.Now().Add(-time.Hour) // so that the zero Time is long past
	return func() Time { return Time(time.Since(start)) }
}
