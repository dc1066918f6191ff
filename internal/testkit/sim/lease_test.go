package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/tenure"
)

func standDown(p *place.Profile) { p.Standing = false }
func stand(p *place.Profile)     { p.Standing = true }
func sticky(p *place.Profile)    { p.Sticky = true }
func witness(p *place.Profile)   { p.Witness = true }

func TestSuccessorWaitsForSlowWork(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	first := c.start()
	first.Holder.StopTime = 2 * time.Second
	first.Holder.Offer(standDown)
	second := c.next(first, 2*time.Second+50*time.Millisecond)
	if first.End != first.Told+2*time.Second || second.Start < first.End {
		t.Errorf("told at %v, the work had until %v, and the next began at %v", first.Told, first.End, second.Start)
	}
}

func TestWorkThatNeverStopsIsLeftToRunOut(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	first := c.start()
	first.Holder.StopTime = time.Hour
	first.Holder.Offer(standDown)
	second := c.next(first, c.Grace+c.Lease)
	if first.End < first.Told+c.Grace || second.Holder == first.Holder {
		t.Errorf("told at %v, the work had until %v, and %s leads", first.Told, first.End, second.Holder.Name)
	}
}

func TestStalledDiskEndsNoTermAndIsNamed(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	term := c.start()
	term.Holder.Disk.Stalled = true
	c.run(time.Second)
	dead := c.follower(term)
	dead.Crash()
	c.run(10 * time.Second)
	c.stillLeads(term)
	for _, host := range c.Hosts {
		if members := host.Report().Members; host != dead && !strings.Contains(members[term.Holder.Index].Trouble, "disk is stalled") {
			t.Errorf("%s reports %+v", host.Name, members)
		}
	}
}

func TestFullDiskIsNamedAndPassedOver(t *testing.T) {
	c := lan(t, 1, "a", "b", "c", "d", "e")
	first := c.start()
	full := c.Host(first.Holder.Report().Succession[0])
	full.Disk.Full = true
	c.run(6 * time.Second)
	if trouble := member(first, full.Name).Trouble; !strings.Contains(trouble, ErrFull.Error()) {
		t.Errorf("the trouble is %q", trouble)
	}
	first.Holder.Crash()
	if c.next(first, c.Lease+20*time.Millisecond).Holder == full {
		t.Error("a member that cannot record its term leads")
	}
}

func TestUnhealthyLeaderStopsRenewing(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	first := c.start()
	first.Holder.StopTime = time.Hour
	first.Holder.Offer(func(p *place.Profile) { p.Healthy = false })
	if c.next(first, c.Lease+20*time.Millisecond).Holder == first.Holder {
		t.Error("the unhealthy member leads again")
	}
}

func TestOneCutLinkChangesNothing(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	term := c.start()
	other := c.follower(term)
	c.Cut = func(from, to *Host) bool {
		return from == term.Holder && to == other || from == other && to == term.Holder
	}
	c.run(20 * c.Lease)
	c.stillLeads(term)
	if other.Leader().Token != term.Token {
		t.Errorf("the member beyond the cut knows of %+v", other.Leader())
	}
}

func TestEveryMemberAgreesWithinALeaseOfHealing(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	first := c.start()
	c.Isolate(first.Holder)
	second := c.next(first, time.Second)
	c.run(3 * time.Second)
	c.Heal()
	c.run(c.Lease)
	for _, host := range c.Hosts {
		if got := host.Leader(); got.Name != second.Holder.Name || got.Token != second.Token {
			t.Errorf("%s knows of %+v", host.Name, got)
		}
	}
}

func TestTroubledFollowerDisturbsNothing(t *testing.T) {
	for seed := range uint64(10) {
		c := lan(t, seed, "a", "b", "c")
		term := c.start()
		other := c.Host(term.Holder.Report().Succession[0])
		c.Isolate(other)
		c.run(5 * c.Lease)
		c.Heal()
		c.run(5 * c.Lease)
		c.Cut = func(from, to *Host) bool { return to == other || from == other && c.chance(0.5) }
		c.run(10 * c.Lease)
		c.Heal()
		c.run(5 * c.Lease)
		c.stillLeads(term)
	}
}

// The world checks each new token against all earlier ones.
func TestTokensRiseThroughARestartOfAll(t *testing.T) {
	for _, names := range [][]string{{"a"}, {"a", "b", "c"}} {
		c := lan(t, 1, names...)
		term := c.start()
		for range 5 {
			term.Holder.Resign()
			term = c.next(term, time.Second)
		}
		for _, stop := range []func(*Host){(*Host).Crash, (*Host).Wipe} {
			for _, host := range c.Hosts {
				stop(host)
			}
			c.start()
		}
	}
}

func TestStateStaysSmallOverAThousandHandovers(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	term := c.start()
	size := term.Holder.Disk.Size()
	for range 1000 {
		term.Holder.Resign()
		term = c.next(term, 2*time.Second) // which ends before its first entry is committed
		if got := term.Holder.Disk.Size(); got > size+200 {
			t.Fatalf("%s stores %d bytes, up from %d", term.Holder.Name, got, size)
		}
	}
}

func TestLargestClusterFailsOver(t *testing.T) {
	var names []string
	for i := range 64 {
		names = append(names, fmt.Sprint("n", i))
	}
	c := lan(t, 1, names...)
	first := c.start()
	if err := c.command(tenure.OpAdd, "n64"); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("a 65th member got %v", err)
	}
	first.Holder.Crash()
	c.next(first, c.Lease+20*time.Millisecond)
}

// Answers that wait out a suspend in the socket look like a round trip that long. The suspend begins
// at each millisecond of an election in turn.
func TestLongPauseLeavesNoLongLease(t *testing.T) {
	for seed := range uint64(200) {
		c := wan(t, seed, fiveRegions[:3]...)
		first := c.start()
		first.Holder.Resign()
		c.run(time.Duration(seed) * time.Millisecond)
		for _, host := range c.Hosts {
			host.Pause(10 * time.Minute)
		}
		c.run(10*time.Minute + time.Second)
		second := c.next(nil, 10*time.Second)
		c.run(time.Second)
		second.Holder.Crash()
		c.next(second, 6*time.Second)
	}
}

// A restart waits for the longest lease that was lately asked for.
func TestSlowElectionLeavesNoLongLease(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	usual := c.Delay
	c.Delay = func(_, _ *Host) time.Duration { return 600 * time.Millisecond }
	for _, host := range c.Hosts {
		host.Start()
	}
	first := c.next(nil, 30*time.Second)
	c.Delay = usual
	for _, host := range c.Hosts {
		host.restart()
	}
	c.next(first, 6*time.Second)
}

// It cannot hear that a candidate's log has caught up, so it would wait for ever to hand over.
func TestCaretakerWithAFullDiskStandsAside(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	first := c.start()
	for _, host := range c.Hosts {
		host.Offer(standDown)
	}
	c.run(4 * time.Millisecond) // it names itself, and has recorded the term
	first.Holder.Disk.Full = true
	c.run(time.Second)
	c.follower(first).Offer(stand)
	c.next(first, 3*time.Second)
}
