package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/tenure"
)

// hub puts one host near all the others, which are far from each other.
func (c cluster) hub(name string) {
	c.Delay = func(from, to *Host) time.Duration {
		if from.Name == name || to.Name == name {
			return 10 * time.Millisecond
		}
		return 19 * time.Millisecond
	}
}

func (c cluster) termsSince(term *Term, want int) {
	c.t.Helper()
	if got := c.Terms[len(c.Terms)-1-min(want, len(c.Terms)-1)]; got != term {
		c.t.Fatalf("%d terms in all, want %d since %s's", len(c.Terms), want, term.Holder.Name)
	}
}

func TestLeadReturnsToThePreferredSiteAfterTheHoldTime(t *testing.T) {
	c := lan(t, 1, "a1", "a2", "b1", "b2", "b3")
	c.prioritise(map[string]int32{"a1": 1, "a2": 1})
	first := c.start()
	c.Host("a1").Crash()
	c.Host("a2").Crash()
	inB := c.next(first, time.Second)
	c.run(time.Second)
	c.Host("a2").Start()
	c.run(place.HoldTime / 2)
	c.Host("a2").Crash() // which starts the wait again
	c.run(2 * time.Second)
	c.Host("a2").Start()
	c.run(place.HoldTime)
	c.stillLeads(inB)
	c.heldBy(c.next(inB, 2*time.Second), "a2", tenure.Priority)
	c.termsSince(inB, 1)
}

func TestWitnessVotesAndNeverLeads(t *testing.T) {
	c := lan(t, 1, "a", "b", "w")
	c.hub("w")
	c.Host("w").Offer(witness)
	first := c.start()
	first.Holder.Crash()
	second := c.next(first, time.Second)
	first.Holder.Start()
	c.run(2 * time.Second)
	c.Host("a").Offer(standDown)
	c.Host("b").Offer(standDown)
	c.run(5 * time.Second)
	c.waitsFor("w", "no member is a candidate")
	c.Host("a").Crash()
	c.Host("b").Crash()
	c.run(5 * time.Second)
	if len(c.Terms) != 2 || first.Holder.Name == "w" || second.Holder.Name == "w" {
		t.Errorf("%d terms, of %s and %s", len(c.Terms), first.Holder.Name, second.Holder.Name)
	}
}

func TestTransferPinsTheLead(t *testing.T) {
	c := lan(t, 1, "a", "b", "c", "d", "w")
	c.hub("a")
	c.Host("w").Offer(witness)
	c.heldBy(c.start(), "a", tenure.Elected)
	if err := c.command(tenure.OpPin, "b"); err != nil {
		t.Fatal(err)
	}
	pinned := c.Leading()
	c.heldBy(pinned, "b", tenure.Transfer)
	c.Host("c").Crash()
	c.run(3 * place.HoldTime)
	for name, want := range map[string]string{"c": "out of reach", "w": "witness", "z": "not a member"} {
		if err := c.command(tenure.OpPin, name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("a transfer to %s gave %v, want %q", name, err, want)
		}
	}
	c.run(time.Second)
	c.stillLeads(pinned)
	if err := c.command(tenure.OpUnpin, ""); err != nil {
		t.Fatal(err)
	}
	c.heldBy(c.next(pinned, place.HoldTime+2*time.Second), "a", tenure.Latency)
}

func TestPinEndsWhenItsMemberFails(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	c.hub("a")
	c.start()
	if err := c.command(tenure.OpPin, "b"); err != nil {
		t.Fatal(err)
	}
	pinned := c.Leading()
	c.run(time.Second)
	pinned.Holder.Crash()
	next := c.next(pinned, time.Second)
	pinned.Holder.Start()
	c.run(3 * place.HoldTime)
	c.stillLeads(next)
}

func TestLeadGoesStraightToTheHighestPriority(t *testing.T) {
	c := lan(t, 1, "p0", "p1", "p2", "p3", "p4")
	c.prioritise(map[string]int32{"p1": 1, "p2": 2, "p3": 3, "p4": 4})
	for _, host := range c.Hosts[1:] {
		host.Offer(standDown)
	}
	first := c.start()
	for _, host := range c.Hosts[1:] {
		host.Offer(stand)
	}
	second := c.next(first, place.HoldTime+time.Second)
	c.heldBy(second, "p4", tenure.Priority)
	c.run(3 * place.HoldTime)
	c.stillLeads(second)
}

func TestIsolatedFavouriteIsNotHandedTheLead(t *testing.T) {
	for _, asHandoverBegins := range []bool{false, true} {
		c := lan(t, 1, "a", "b", "c")
		first := c.start()
		favourite := c.follower(first)
		c.prioritise(map[string]int32{favourite.Name: 9})
		if !asHandoverBegins {
			c.run(place.HoldTime - time.Second)
			c.Isolate(favourite)
			c.run(3 * place.HoldTime)
			c.stillLeads(first)
			continue
		}
		c.await("handover", 2*place.HoldTime, func() bool { return first.Told != 0 })
		c.Isolate(favourite)
		if c.next(first, c.Lease).Holder == favourite {
			t.Error("the isolated member leads")
		}
	}
}

func TestSecondSiteTakesOverEveryTime(t *testing.T) {
	c := lan(t, 1, "first", "second", "third")
	c.hub("third")
	c.prioritise(map[string]int32{"first": 2, "second": 1})
	c.Host("third").Offer(witness)
	term := c.start()
	for range 20 {
		term.Holder.Crash()
		term = c.next(term, time.Second)
		c.heldBy(term, "second", tenure.Failover)
		c.Host("first").Start()
		term = c.next(term, 2*place.HoldTime)
		c.heldBy(term, "first", tenure.Priority)
		c.run(c.upTo(2 * time.Second))
	}
}

func TestLeaderFollowsALastingShiftUnlessSticky(t *testing.T) {
	for _, stays := range []bool{false, true} {
		c := lan(t, 1, "a", "b", "c", "d", "e")
		c.hub("a")
		c.Host("a").Offer(func(p *place.Profile) { p.Sticky = stays })
		c.Jitter = 0.2
		first := c.start()
		c.hub("d")
		c.run(time.Minute)
		if stays {
			c.stillLeads(first)
		} else {
			c.heldBy(c.next(first, 0), "d", tenure.Latency)
			c.termsSince(first, 1)
		}
	}
}

func TestClientsDrawTheLeader(t *testing.T) {
	c := wan(t, 1, fiveRegions...)
	c.Host("eu-west-1").Offer(func(p *place.Profile) { p.Clients = 20 })
	c.heldBy(c.start(), "eu-west-1", tenure.Elected)
}

func TestWinnerWaitsForAFartherMemberOfHigherPriority(t *testing.T) {
	c := lan(t, 1, "p0", "p1", "p2")
	c.Delay = func(from, to *Host) time.Duration {
		if from.Name == "p1" || to.Name == "p1" {
			return 40 * time.Millisecond
		}
		return time.Millisecond
	}
	c.prioritise(map[string]int32{"p1": 1, "p2": 2})
	for _, host := range c.Hosts {
		host.Start()
	}
	first := c.next(nil, 5*time.Second)
	first.Holder.Resign()
	second := c.next(first, time.Second)
	second.Holder.Offer(standDown) // before p1 has answered it, so it names p0
	c.heldBy(c.next(second, time.Second), "p1", tenure.Resigned)
}

func TestCauseOutlastsASpellWithNoCandidate(t *testing.T) {
	for seed := range uint64(5) {
		c := lan(t, seed, "a", "v", "w")
		c.Host("v").Offer(witness)
		c.Host("w").Offer(witness)
		first := c.start()
		first.Holder.Offer(standDown)
		c.run(2 * time.Millisecond)
		first.Holder.Leave()
		c.run(3 * time.Second)
		first.Holder.Offer(stand)
		first.Holder.Start()
		c.heldBy(c.next(first, time.Second), "a", tenure.Resigned)
	}
}
