package election

import (
	"cmp"
	"time"
)

// Usable is how long a holder may act on a lease that others honour for length. The fiftieth that
// it gives up covers clocks whose rates differ by up to 2%.
func Usable(length time.Duration) time.Duration { return length / 50 * 49 }

// Honoured is the inverse of Usable: how long to wait on this clock to be sure that span has passed
// on another.
func Honoured(span time.Duration) time.Duration { return (span/49 + 1) * 50 }

// DefaultStopTime is how long the work has to stop if the user has not said. A floor under the
// lease lengthens it in proportion.
func DefaultStopTime(minLease time.Duration) time.Duration {
	return cmp.Or(minLease, 500*time.Millisecond) * 18 / 100
}
