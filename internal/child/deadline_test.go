package child

import (
	"testing"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

func TestKillMargin(t *testing.T) {
	const now = clock.Time(time.Hour)
	for left, want := range map[time.Duration]time.Duration{
		-time.Second:           25 * time.Millisecond,
		450 * time.Millisecond: 25 * time.Millisecond,
		10 * time.Second:       500 * time.Millisecond,
	} {
		deadline := now.Add(left)
		if got := deadline.Sub(killTime(deadline, now)); got != want {
			t.Errorf("with %v left the margin is %v, want %v", left, got, want)
		}
	}
}
