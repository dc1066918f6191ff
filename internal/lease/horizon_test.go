package lease

import (
	"testing"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

const ms = clock.Time(time.Millisecond)

func TestReleaseClearsOnlyItsOwnClaim(t *testing.T) {
	var h horizons
	h.assume(100 * ms)
	h.grant(0, claim{1, 7}, 1, 500*time.Millisecond)
	h.grant(0, claim{2, 8}, 1, 600*time.Millisecond)
	h.grant(0, claim{2, 9}, 1, 700*time.Millisecond)
	for _, step := range []struct {
		released claim
		want     clock.Time
	}{{claim{2, 9}, 600 * ms}, {claim{2, 8}, 500 * ms}, {claim{1, 7}, 100 * ms}, {claim{}, 100 * ms}} {
		if h.release(0, step.released); h.clearAt(claim{3, 7}) != step.want {
			t.Errorf("after releasing %v: clear at %v, want %v", step.released, h.clearAt(claim{3, 7}), step.want)
		}
	}
}

func TestFullTableForgetsNamesNotPromises(t *testing.T) {
	var h horizons
	h.grant(0, claim{1, 7}, 1, time.Minute)
	for term := range uint64(2 * maxHorizons) {
		h.grant(0, claim{2 + term, 7}, 1, time.Second)
	}
	var winner horizons
	for _, told := range h.tell(0, claim{}) {
		winner.learn(0, told)
	}
	if got := winner.clearAt(claim{99, 8}); got != 60_000*ms || len(h.known) > maxHorizons {
		t.Errorf("clear at %v, with %d entries", got, len(h.known))
	}
}

func TestWinnerThatHeardTheHolderDoesNotWaitForTheVotesFlight(t *testing.T) {
	const length = 900 * time.Millisecond
	old := claim{1, 7}
	// The holder's clock reads 5,000 ms at true time 0. The winner hears at 30 ms, the voter at 60 ms.
	var heard, deaf, voter horizons
	heard.grant(30*ms, old, 5000*ms, length)
	voter.grant(60*ms, old, 5000*ms, length)
	told := voter.tell(400*ms, claim{2, 8})[0]
	heard.learn(470*ms, told)
	deaf.learn(470*ms, told)
	if got := heard.clearAt(claim{}); got < 930*ms || got > 931*ms {
		t.Errorf("having heard the holder: clear at %v", got)
	}
	if got := deaf.clearAt(claim{}); got != 1030*ms {
		t.Errorf("not having heard it: clear at %v", got)
	}
}
