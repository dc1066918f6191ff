package simulator

import (
	"slices"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

func TestBordaWinnerLeadsFirst(t *testing.T) {
	for seed := range uint64(10) {
		c := wan(t, seed, regionSets[0]...)
		if first := c.start(); first.Holder.Name != "us-west-2" || first.Cause != pb.Cause_ELECTED {
			c.fatalf("%v is first, after %v", first, first.Cause)
		}
	}
}

// A proved end costs one hop, however long the lease, and whoever leads the log.
func TestSuccessorBeginsOneHopAfterAProvedEnd(t *testing.T) {
	for _, lease := range []time.Duration{0, 10 * time.Second} {
		for _, end := range []func(*Host){func(h *Host) { h.Kill(0) }, (*Host).Leave} {
			onEachNetwork(t, 2, func(c cluster) {
				for _, host := range c.Hosts {
					host.Lease, host.Stopping = lease, 0
				}
				first := c.start()
				at := c.Now
				end(first.Holder)
				second := c.next(first, time.Second)
				if took, hop := second.Start-at, c.delay(first.Holder, second.Holder); took > hop+2*time.Millisecond {
					c.fatalf("the successor began after %v, though a hop takes %v", took, hop)
				}
				c.run(5 * time.Second)
				c.stillLeads(second)
			})
		}
	}
}

func TestSilenceCostsOneLease(t *testing.T) {
	for _, rideOut := range []time.Duration{750 * time.Millisecond, 250 * time.Millisecond} {
		onEachNetwork(t, 3, func(c cluster) {
			c.RideOut = rideOut
			first := c.start()
			at, lease := c.Now, first.Holder.Snapshot().Lease
			c.Isolate(first.Holder)
			second := c.next(first, 5*time.Second)
			if needed := election.Honoured(rideOut + 180*time.Millisecond + c.quorumRTT(first.Holder)); lease > needed+5*time.Millisecond {
				c.fatalf("the lease is %v, where %v would do", lease, needed)
			}
			if took, hop := second.Start-at, c.delay(first.Holder, second.Holder); took > lease+hop+5*time.Millisecond {
				c.fatalf("the successor began after %v, with a lease of %v and a hop of %v", took, lease, hop)
			}
			if first.Notice < 89*time.Millisecond {
				c.fatalf("late notice: the work had %v to stop", first.Notice)
			}
			c.Heal()
			c.run(5 * time.Second)
			c.stillLeads(second)
		})
	}
}

func TestTermRidesOutAnOutageOrAPause(t *testing.T) {
	const outage = 750 * time.Millisecond
	onEachNetwork(t, 6, func(c cluster) {
		first := c.start()
		if told := first.Holder.Snapshot().RideOut; told < outage {
			c.fatalf("it says that it rides out %v", told)
		}
		switch c.seed % 3 {
		case 0:
			c.Isolate(first.Holder)
		case 1:
			c.Cut = func(_, _ *Host) bool { return true }
		default:
			first.Holder.Pause(outage)
		}
		c.run(outage)
		c.Heal()
		c.run(3 * time.Second)
		c.stillLeads(first)
	})
}

func TestLossAndJitterEndNoTerm(t *testing.T) {
	onEachNetwork(t, 1, func(c cluster) {
		first := c.start()
		c.Loss, c.Jitter = 0.05, 0.2
		sessions := first.Holder.Snapshot().Table.SessionIDs()
		for range 12 {
			// Each change of profile makes the idle sessions speed up, and then slow down again.
			for _, host := range c.Hosts {
				host.Offer(func(p *pb.Profile) { p.Sticky = !p.Sticky })
			}
			c.run(5 * time.Second)
		}
		if now := first.Holder.Snapshot().Table.SessionIDs(); !slices.Equal(now, sessions) {
			c.fatalf("the sessions were %v, and are %v", sessions, now)
		}
		c.stillLeads(first)
	})
}

func TestPartialCutsEndNoTerm(t *testing.T) {
	shapes := []func(leader, from, to int) bool{
		func(leader, from, to int) bool { return from != (leader+1)%5 && to != (leader+1)%5 }, // a star
		func(_, from, to int) bool { return from-to != 1 && to-from != 1 },                    // a line
	}
	for _, cut := range shapes {
		onEachNetwork(t, 2, func(c cluster) {
			for _, host := range c.Hosts {
				host.Offer(func(p *pb.Profile) { p.Sticky = true })
			}
			first := c.start()
			c.Cut = func(from, to *Host) bool { return cut(first.Holder.Index, from.Index, to.Index) }
			c.run(15 * time.Second)
			c.stillLeads(first)
		})
	}
}

func TestHolderThatCannotHearHandsOver(t *testing.T) {
	onEachNetwork(t, 2, func(c cluster) {
		first := c.start()
		c.Cut = func(_, to *Host) bool { return to == first.Holder }
		second := c.next(first, 2*time.Second)
		if gap, hop := second.Start-first.End(), c.delay(first.Holder, second.Holder); gap > hop+5*time.Millisecond {
			c.fatalf("there was no leader for %v", gap)
		}
	})
}

func TestSuccessorThatCannotHearBlocksNobody(t *testing.T) {
	c := lan(t, 1, "a", "b", "c", "d", "e")
	c.prefer("a", "b", "c")
	first := c.start()
	c.Cut = func(_, to *Host) bool { return to.Name == "b" }
	first.Holder.Kill(0)
	if second := c.next(first, 4*time.Second); second.Holder.Name != "c" {
		c.fatalf("%v follows", second)
	}
}

// Each link is cut with a chance of 60%, drawn again every five seconds.
func TestThereIsALeaderThroughFlakyLinks(t *testing.T) {
	var possible, led int
	for seed := range uint64(12) {
		c := wan(t, seed, regionSets[seed%3]...)
		c.start()
		for range 4 {
			var cut [5][5]bool
			for i := range cut {
				for j := range i {
					cut[i][j] = c.chance(0.6)
					cut[j][i] = cut[i][j]
				}
			}
			c.tracef("cut: %v", cut)
			c.Cut = func(from, to *Host) bool { return cut[from.Index][to.Index] }
			for range 500 {
				if c.run(10 * time.Millisecond); joinsMajority(cut) {
					if possible++; c.leading() != nil {
						led++
					}
				}
			}
		}
	}
	share := 100 * float64(led) / float64(possible)
	if t.Logf("a leader %.1f%% of the time", share); share < 97 {
		t.Errorf("there was a leader %.1f%% of the time in which one was possible", share)
	}
}

func joinsMajority(cut [5][5]bool) bool {
	for start := range cut {
		reached := map[int]bool{start: true}
		for range cut {
			for i := range 25 {
				if reached[i/5] && !cut[i/5][i%5] {
					reached[i%5] = true
				}
			}
		}
		if len(reached) >= 3 {
			return true
		}
	}
	return false
}

// The outage begins just after a round has left, and swallows its answers and those before it.
func TestTermRidesOutLostAnswers(t *testing.T) {
	for seed := range uint64(8) {
		c := lan(t, seed, "a", "b", "c")
		c.Delay = func(_, _ *Host) time.Duration { return 150 * time.Millisecond }
		first := c.start()
		c.Isolate(first.Holder)
		c.run(750 * time.Millisecond)
		c.Heal()
		c.run(2 * time.Second)
		c.stillLeads(first)
	}
}
