package demo

import (
	"testing"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
)

func TestTheHistoryCatchesBrokenPromises(t *testing.T) {
	held := func(token uint64, since, claimed int64) term {
		return term{caucus.Leadership{Token: token, Since: time.UnixMilli(since)}, time.UnixMilli(claimed)}
	}
	for name, test := range map[string]struct {
		terms   history
		overlap time.Duration
		broken  bool
	}{
		"in turn":            {history{held(1, 0, 10), held(2, 10, 20), held(5, 30, 40)}, 0, false},
		"a late end":         {history{held(1, 0, 13), held(2, 10, 20)}, 3 * time.Millisecond, true},
		"across two terms":   {history{held(1, 0, 31), held(2, 28, 29), held(3, 30, 40)}, 4 * time.Millisecond, true},
		"on two shards":      {history{held(2, 0, 13), {Leadership: caucus.Leadership{Shard: 1, Token: 1, Since: time.UnixMilli(5)}}}, 0, false},
		"a token used twice": {history{held(1, 0, 10), held(1, 20, 30)}, 0, true},
	} {
		overlap := test.terms.overlap(0)
		err := Result{Overlap: clock.Milliseconds(overlap), TokensRise: test.terms.tokensRise()}.Check()
		if overlap != test.overlap || (err != nil) != test.broken {
			t.Errorf("%s: got an overlap of %v and %v", name, overlap, err)
		}
	}
}
