package lease

import (
	"testing"
	"time"
)

func TestPace(t *testing.T) {
	const milli = time.Millisecond
	for _, test := range []struct {
		name                        string
		shortest, quorumRTT, strain time.Duration
		length, interval            time.Duration
	}{
		{"one switch", 500 * milli, 0, 0, 500 * milli, 70 * milli},
		{"five regions", 500 * milli, 101 * milli, 0, 590 * milli, 50 * milli},
		{"after a near miss", 500 * milli, 101 * milli, 90 * milli, 690 * milli, 50 * milli},
		{"too short to ride out an outage", 100 * milli, 2 * milli, 0, 400 * milli, 50 * milli},
		{"long", 7 * time.Second, 101 * milli, 0, 7 * time.Second, time.Second},
	} {
		p := paceFor(test.shortest, test.quorumRTT, test.strain)
		if p.Length.Round(milli) != test.length || p.Interval.Round(milli) != test.interval {
			t.Errorf("%s: got %+v, want a length of %v, renewed every %v", test.name, p, test.length, test.interval)
		}
		if p.Patience < p.Interval+outage+retryInterval {
			t.Errorf("%s: followers would give up within an outage: %+v", test.name, p)
		}
	}
}
