package steer

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestEntryFollowsTotals(t *testing.T) {
	var e entry
	for i, step := range []struct {
		why             string
		tally           Totals
		latest, earlier time.Duration
		fresh           bool
	}{
		{"blanks do not thin the history", Totals{60 * ms, 6, 4}, 30 * ms, 0, false},
		{"half a round is no figure", Totals{100 * ms, 7, 4}, 30 * ms, 0, false},
		{"a round is the change in sum over the change in count", Totals{180 * ms, 8, 4}, 60 * ms, 30 * ms, true},
		{"it stands until the next", Totals{180 * ms, 8, 4}, 60 * ms, 30 * ms, true},
		{"a restart begins a new history", Totals{10 * ms, 2, 0}, 5 * ms, 0, false},
	} {
		e = e.after(Link{Totals: step.tally}, i > 0)
		if e.latest != step.latest || e.earlier != step.earlier || e.fresh != step.fresh {
			t.Errorf("%s: got %+v", step.why, e)
		}
	}
}

func TestPageTellsSteadyLinks(t *testing.T) {
	const name = "etcd_network_peer_round_trip_time_seconds"
	for _, test := range []struct {
		samples []float64 // in ms
		steady  bool
		blanks  uint64
	}{
		{[]float64{0, 0, 25, 75}, true, 2},
		{[]float64{0.2, 9}, true, 0},
		{[]float64{0.5, 20}, false, 0},
		{[]float64{20, 40, 200}, false, 0},
	} {
		var text strings.Builder
		fmt.Fprintf(&text, "etcd_server_id{server_id=\"a1\"} 1\n# TYPE %s histogram\n", name)
		for bound := 0.1; bound < 4000; bound *= 2 {
			count := 0
			for _, sample := range test.samples {
				if sample <= bound {
					count++
				}
			}
			fmt.Fprintf(&text, "%s_bucket{To=\"b2\",le=\"%g\"} %d\n", name, bound/1000, count)
		}
		p, err := parsePage(strings.NewReader(text.String()))
		if link := p.links[0xb2]; err != nil || p.member != 0xa1 || link.Steady != test.steady || link.Blanks != test.blanks {
			t.Errorf("%v: got %+v, %v", test.samples, p, err)
		}
	}
}
