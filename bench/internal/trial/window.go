//go:build linux

package trial

import (
	"slices"
	"time"

	"github.com/caucus/caucus/bench/internal/beat"
	"github.com/caucus/caucus/bench/internal/netlab"
	"github.com/caucus/caucus/bench/internal/results"
)

const (
	// redraw is the time between draws in the flaky scenarios, and between blips.
	redraw      = 5 * time.Second
	noiseLoss   = 0.05
	noiseJitter = 0.2
)

// star leaves only the links of one follower.
func star(t *trial) error {
	hub := t.follower()
	return t.partition(func(from, to int) bool { return from != hub && to != hub })
}

// line leaves a random chain. The leader's place in it rotates with the trial.
func line(t *trial) error {
	place := t.rng.Perm(t.net.Len())
	other := slices.Index(place, t.index%t.net.Len())
	place[t.leader], place[other] = place[other], place[t.leader]
	return t.partition(func(from, to int) bool { return place[from] != place[to]+1 && place[to] != place[from]+1 })
}

// link cuts the leader off from one follower.
func link(t *trial) error {
	f := t.follower()
	return t.partition(func(from, to int) bool { return from == t.leader && to == f || from == f && to == t.leader })
}

// oneway lets the leader send but not receive.
func oneway(t *trial) error {
	return t.partition(func(_, to int) bool { return to == t.leader })
}

func stability(t *trial) error {
	t.net.Degrade(noiseLoss, noiseJitter)
	return t.partition(nil)
}

func blip(t *trial) error {
	return t.window(redraw, func() bool {
		t.interrupt(t.settings.Blip)
		return true
	})
}

func (t *trial) partition(cut func(from, to int) bool) error {
	return t.window(t.settings.Window, func() bool {
		t.net.Cut(cut)
		return true
	})
}

// flaky cuts each link, both ways, with probability p, and redraws regularly.
func flaky(p float64) func(*trial) error {
	return func(t *trial) error {
		return t.window(redraw, func() bool {
			var down [netlab.MaxNodes][netlab.MaxNodes]bool
			for i := range t.net.Len() {
				for j := range i {
					down[i][j] = t.rng.Float64() < p
				}
			}
			cut := func(from, to int) bool { return down[max(from, to)][min(from, to)] }
			t.net.Cut(cut)
			return majorityConnected(t.net.Len(), cut)
		})
	}
}

// window calls step every period for the length of the window. Only the periods
// for which it returns true count towards the share of time with one leader;
// changes and overlap count always.
func (t *trial) window(period time.Duration, step func() bool) error {
	start := beat.Now()
	var counted [][2]time.Duration
	for done := time.Duration(0); done < t.settings.Window; done += period {
		from, counts := beat.Now(), step()
		if err := t.sleep(min(period, t.settings.Window-done)); err != nil {
			return err
		}
		if counts {
			counted = append(counted, [2]time.Duration{from, beat.Now()})
		}
	}
	if _, err := t.finish(start); err != nil {
		return err
	}
	var led, total time.Duration
	for _, c := range counted {
		_, one, _ := t.timeline.Cover(c[0], c[1])
		led += one
		total += c[1] - c[0]
	}
	if total > 0 {
		t.metrics[results.OneLeader] = 100 * led.Seconds() / total.Seconds()
	}
	return nil
}

// majorityConnected reports whether paths join more than half of n nodes.
func majorityConnected(n int, cut func(a, b int) bool) bool {
	for root := range n {
		reached := []int{root}
		for k := 0; k < len(reached); k++ {
			for next := range n {
				if !slices.Contains(reached, next) && !cut(reached[k], next) {
					reached = append(reached, next)
				}
			}
		}
		if len(reached) > n/2 {
			return true
		}
	}
	return false
}
