package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/tenure"
)

var networks = map[string]func(*testing.T, uint64) cluster{
	"lan": func(t *testing.T, seed uint64) cluster { return lan(t, seed, "a", "b", "c", "d", "e") },
	"wan": func(t *testing.T, seed uint64) cluster { return wan(t, seed, fiveRegions...) },
	"europe": func(t *testing.T, seed uint64) cluster {
		return wan(t, seed, "eu-west-1", "eu-central-1", "eu-north-1", "us-east-2", "me-south-1")
	},
	"far": func(t *testing.T, seed uint64) cluster {
		return wan(t, seed, "sa-east-1", "af-south-1", "ap-south-1", "ca-central-1", "ap-southeast-1")
	},
}

func onEachNetwork(t *testing.T, test func(t *testing.T, network string, build func(seed uint64) cluster)) {
	for name, build := range networks {
		t.Run(name, func(t *testing.T) {
			test(t, name, func(seed uint64) cluster { return build(t, seed) })
		})
	}
}

func TestFirstLeaderIsTheBordaWinner(t *testing.T) {
	for seed := range uint64(10) {
		c := wan(t, seed, fiveRegions...)
		c.Jitter = 0.05
		c.heldBy(c.start(), "us-west-2", tenure.Elected)
	}
}

// The election runs beside the wait for the old lease, so a failover costs little more than that.
func TestFailoverGoesToTheSuccessorInAboutOneLease(t *testing.T) {
	onEachNetwork(t, func(t *testing.T, _ string, build func(uint64) cluster) {
		var took []time.Duration
		for seed := range uint64(9) {
			c := build(seed)
			first := c.start()
			report, fault := first.Holder.Report(), c.Now
			if seed%2 == 0 {
				first.Holder.Crash()
			} else {
				c.Isolate(first.Holder)
			}
			heir := report.Survey.Succession(first.Holder.Name)[0]
			election := max(350*time.Millisecond+heir.QuorumRTT, 120*time.Millisecond+2*heir.QuorumRTT)
			second := c.next(first, c.Delay(first.Holder, c.Host(heir.Name))+max(report.Lease, election)+20*time.Millisecond)
			c.heldBy(second, report.Succession[0], tenure.Failover)
			took = append(took, second.Start-fault)
			c.run(3 * time.Second)
			c.stillLeads(second)
		}
		t.Logf("median %v, worst %v", median(took), slices.Max(took))
	})
}

func TestHandoverWaitsForNoLease(t *testing.T) {
	c := wan(t, 1, fiveRegions...)
	first := c.start()
	first.Holder.Offer(standDown)
	// One hop for the release, one quorum round trip for the vote, and two writes.
	c.heldBy(c.next(first, 125*time.Millisecond), "us-east-1", tenure.Resigned)
}

func TestQuarterSecondOutageEndsNoTerm(t *testing.T) {
	onEachNetwork(t, func(_ *testing.T, _ string, build func(uint64) cluster) {
		// Each cluster gets one outage, since it learns from the first.
		for seed := range uint64(20) {
			c := build(seed)
			term := c.start()
			switch seed % 4 {
			case 0:
				c.Cut = func(_, _ *Host) bool { return true }
			case 1:
				term.Holder.Pause(250 * time.Millisecond)
			default:
				c.Isolate(term.Holder)
			}
			c.After(250*time.Millisecond, c.Heal)
			c.run(2 * time.Second)
			c.stillLeads(term)
		}
	})
}

func TestLossAndJitterEndNoTerm(t *testing.T) {
	onEachNetwork(t, func(_ *testing.T, _ string, build func(uint64) cluster) {
		c := build(1)
		term := c.start()
		c.Loss, c.Jitter = 0.05, 0.2
		c.run(5 * time.Minute)
		c.stillLeads(term)
	})
}

func TestLeaseLengthensAfterANeedlessLossAndComesBack(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	first := c.start()
	blip := func(term *Term) {
		c.Isolate(term.Holder)
		c.After(450*time.Millisecond, c.Heal)
		c.run(3 * time.Second)
	}
	blip(first)
	second := c.next(first, 0)
	blip(second)
	c.stillLeads(second)
	c.run(8 * time.Minute)
	if length := second.Holder.Report().Lease; length != c.Lease {
		t.Errorf("the lease is still %v", length)
	}
}

func TestPartialPartitionsKeepALeader(t *testing.T) {
	shapes := map[string]func(c cluster, term *Term, trial int){
		"star": func(c cluster, term *Term, _ int) {
			hub := c.follower(term)
			c.Cut = func(from, to *Host) bool { return from != hub && to != hub }
		},
		"line": func(c cluster, term *Term, trial int) {
			at := c.random.Perm(len(c.Hosts))
			other := slices.Index(at, trial%len(at))
			at[term.Holder.Index], at[other] = at[other], at[term.Holder.Index]
			c.Cut = func(from, to *Host) bool { return at[from.Index] != at[to.Index]+1 && at[to.Index] != at[from.Index]+1 }
		},
		"link": func(c cluster, term *Term, _ int) {
			other := c.follower(term)
			c.Cut = func(from, to *Host) bool {
				return from == term.Holder && to == other || from == other && to == term.Holder
			}
		},
		"oneway": func(c cluster, term *Term, _ int) { c.Cut = func(_, to *Host) bool { return to == term.Holder } },
	}
	const window, trials = 20 * time.Second, 10
	onEachNetwork(t, func(t *testing.T, _ string, build func(uint64) cluster) {
		for name, shape := range shapes {
			var gaps []time.Duration
			var total time.Duration
			for trial := range trials {
				c := build(uint64(trial))
				for _, host := range c.Hosts {
					host.Offer(sticky)
				}
				shape(c, c.start(), trial)
				from := c.Now
				c.run(window)
				gaps = append(gaps, window-c.led(from, c.Now))
				total += gaps[trial]
				if len(c.Terms) > 2 {
					t.Errorf("%s, trial %d: the leader changed %d times", name, trial, len(c.Terms)-1)
				}
			}
			t.Logf("%s: without a leader for %v on average, and %v at worst", name, total/trials, slices.Max(gaps))
			if total/trials > window*4/100 {
				t.Errorf("%s: there was a leader for less than 96%% of the time", name)
			}
		}
	})
}

func TestFlakyLinksKeepALeader(t *testing.T) {
	onEachNetwork(t, func(t *testing.T, _ string, build func(uint64) cluster) {
		for _, share := range []float64{0.3, 0.6} {
			var led, possible time.Duration
			for seed := range uint64(20) {
				c := build(seed)
				for _, host := range c.Hosts {
					host.Offer(sticky)
				}
				c.start()
				for range 4 {
					joined, from := c.cutShare(share), c.Now
					c.run(5 * time.Second)
					if joined {
						led, possible = led+c.led(from, c.Now), possible+c.Now-from
					}
				}
			}
			got := 100 * led.Seconds() / possible.Seconds()
			t.Logf("%.0f%% of links cut: a leader for %.1f%% of the time in which a path joined a majority", 100*share, got)
			if got < 90 {
				t.Error("that is less than 90%")
			}
		}
	})
}

// cutShare cuts links at random, and reports whether some path still joins a majority.
func (c cluster) cutShare(share float64) bool {
	var cut [maxHosts][maxHosts]bool
	piece := make([]int, len(c.Hosts))
	for i := range piece {
		piece[i] = i
		for j := range i {
			cut[i][j] = c.chance(share)
			cut[j][i] = cut[i][j]
			for k, merged := 0, piece[j]; k < i && !cut[i][j]; k++ {
				if piece[k] == merged {
					piece[k] = i
				}
			}
		}
	}
	c.Cut = func(from, to *Host) bool { return cut[from.Index][to.Index] }
	slices.Sort(piece)
	for i := range (len(piece) + 1) / 2 {
		if piece[i] == piece[i+len(piece)/2] {
			return true
		}
	}
	return false
}

// The bare majority that is left needs every vote, and all of it campaigns at once when links heal.
func TestSplitVoteIsNotRepeated(t *testing.T) {
	for seed := range uint64(30) {
		c := networks["wan"](t, seed)
		c.Lease = 2 * time.Second
		for _, host := range c.Hosts {
			host.Disk.Latency = c.upTo(60 * time.Millisecond)
		}
		first := c.start()
		c.Cut = func(_, _ *Host) bool { return true }
		first.Holder.Crash()
		c.follower(first).Crash()
		c.run(2*c.Lease + c.upTo(time.Second))
		c.Heal()
		if elections := c.next(first, 30*time.Second).Token - first.Token; elections > 2 {
			c.fatalf("it took %d elections", elections)
		}
	}
}

// The lease that came with the winner's votes is long gone when it may at last lead.
func TestCaretakerWithADistantMajorityTakesATerm(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	c.Delay = func(_, _ *Host) time.Duration { return 200 * time.Millisecond }
	first := c.start()
	for _, host := range c.Hosts {
		host.Offer(standDown)
	}
	c.run(10 * time.Second)
	for _, host := range c.Hosts {
		host.Offer(stand)
	}
	second := c.next(first, 3*time.Second)
	c.run(5 * time.Second)
	c.stillLeads(second)
}

// The caretaker speaks only to "a" and hears only "b", so it renews but sees no member.
func TestCaretakerOnOneWayLinksStandsAside(t *testing.T) {
	c := lan(t, 1, "a", "b", "w")
	c.prioritise(map[string]int32{"w": 1})
	first := c.start()
	a, b, w := c.Host("a"), c.Host("b"), c.Host("w")
	a.Offer(standDown)
	b.Offer(standDown)
	c.run(time.Second)
	w.Offer(standDown)
	c.run(time.Second)
	c.Cut = func(from, to *Host) bool { return from == a && to == w || from == w && to == b }
	c.run(2 * time.Second)
	a.Offer(stand)
	c.heldBy(c.next(first, 3*time.Second), "a", tenure.Resigned)
}

// A slow spell of its disk has made "c" allow long for its election. Those who would vote for it crash, and the two
// with longer logs need its vote.
func TestHopelessCandidateGivesWay(t *testing.T) {
	c, first := worstCase(t, 1, 500*time.Millisecond, "a", "b", "c", "d", "e")
	first.Holder.StopTime = 0
	candidate := c.Host("c")
	c.prioritise(map[string]int32{"a": 2, "c": 1})
	candidate.Disk.Latency = time.Second
	c.run(13*time.Second - 250*time.Millisecond)
	c.shed(50*time.Millisecond, "e") // at first the leader only checks who is alive
	c.run(200 * time.Millisecond)
	c.await("idle disk", time.Second, func() bool { return candidate.Disk.pending == nil })
	candidate.Disk.Latency = time.Millisecond
	c.split("a", "b")
	c.shed(50*time.Millisecond, "e")
	c.await("candidacy", 2*time.Second, func() bool { return candidate.Disk.pending != nil })
	c.Host("d").Crash()
	c.Host("e").Crash()
	c.Heal()
	c.next(first, 3*time.Second)
}

func TestSlowDisksStillElect(t *testing.T) {
	for _, latency := range []time.Duration{100 * time.Millisecond, 500 * time.Millisecond, 1500 * time.Millisecond} {
		for seed := range uint64(3) {
			c := lan(t, seed, "a", "b", "c")
			for _, host := range c.Hosts {
				host.Disk.Latency = latency
				host.Start()
			}
			first := c.next(nil, 2*time.Second+20*latency)
			c.run(3 * time.Second)
			first.Holder.Crash()
			c.next(first, time.Second+10*latency)
		}
	}
}
