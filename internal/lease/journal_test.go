package lease

import (
	"testing"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

func TestOnlyRepeatedSlowWritesMakeASlowDisk(t *testing.T) {
	var j journal
	for i, write := range []struct{ took, latency clock.Time }{
		{5 * ms, 0}, {5 * ms, 5 * ms}, {1500 * ms, 5 * ms}, {5 * ms, 5 * ms},
		{20_000 * ms, 5 * ms}, {20_000 * ms, 5 * ms}, {300 * ms, 5 * ms}, {400 * ms, 300 * ms}, {5 * ms, 5 * ms},
	} {
		if j.saved(write.took, nil); j.latency != time.Duration(write.latency) {
			t.Errorf("after write %d the latency is %v, want %v", i, j.latency, time.Duration(write.latency))
		}
	}
}
