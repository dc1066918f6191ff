package child

import (
	"testing"
	"time"
)

func TestKillMargin(t *testing.T) {
	for left, want := range map[time.Duration]time.Duration{
		-time.Second:           25 * time.Millisecond,
		450 * time.Millisecond: 25 * time.Millisecond,
		10 * time.Second:       500 * time.Millisecond,
	} {
		if got := killMargin(left); got != want {
			t.Errorf("with %v left the margin is %v, want %v", left, got, want)
		}
	}
}
