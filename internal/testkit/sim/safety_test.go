package sim

import (
	"testing"
	"time"

	"github.com/caucus/caucus/internal/tenure"
)

// These schedules each leave one rule as all that stands between two terms. Most assert little
// themselves, since the world checks every term against all others.

// worstCase starts a cluster that "a" leads with the given lease. Its clock is the slowest that the
// promise allows, and its work uses every instant up to the deadline.
func worstCase(t *testing.T, seed uint64, lease time.Duration, names ...string) (cluster, *Term) {
	t.Helper()
	c := lan(t, seed, names...)
	for _, host := range c.Hosts {
		host.Rate = fastestRate
	}
	a := c.Host("a")
	a.Rate, a.Lease, a.StopTime = slowestRate, lease, time.Hour
	c.prioritise(map[string]int32{"a": 1})
	term := c.start()
	c.heldBy(term, "a", tenure.Elected)
	return c, term
}

// split cuts the named hosts off from the rest.
func (c cluster) split(names ...string) {
	apart := map[*Host]bool{}
	for _, name := range names {
		apart[c.Host(name)] = true
	}
	c.Cut = func(from, to *Host) bool { return apart[from] != apart[to] }
}

// ambush keeps "c" away until it has no horizon or patience left, then swaps it for "a". Only "b"
// knows of the lease then.
func (c cluster) ambush() {
	c.t.Helper()
	c.split("c")
	c.run(c.Host("a").Lease*3/2 + c.upTo(time.Second))
	c.split("a")
}

func (h *Host) restart() {
	h.Crash()
	h.Start()
}

func TestWinnerWaitsOutTheLease(t *testing.T) {
	for _, lease := range []time.Duration{500 * time.Millisecond, 3 * time.Second} {
		for seed := range uint64(4) {
			c, first := worstCase(t, seed, lease, "a", "b", "c")
			c.ambush()
			c.next(first, 2*lease)
		}
	}
}

func TestRestartedVoterStillGuardsTheLease(t *testing.T) {
	c, first := worstCase(t, 1, 3*time.Second, "a", "b", "c")
	c.ambush()
	c.Host("b").restart()
	c.next(first, 6*time.Second)
}

// The voters store ceilings for the winner's short lease, while the old long one still runs.
func TestShorterLeaseLowersNoEarlierPromise(t *testing.T) {
	c, first := worstCase(t, 1, 20*time.Second, "a", "b", "c")
	c.ambush()
	c.run(13 * time.Second)
	c.Host("b").restart()
	c.Host("c").restart()
	c.next(first, 40*time.Second)
}

// A witness wins, and releases its own claim as it hands over.
func TestReleaseLeavesOtherLeasesGuarded(t *testing.T) {
	for _, restart := range []bool{false, true} {
		c, first := worstCase(t, 1, 5*time.Second, "a", "b", "c")
		c.Host("c").Offer(witness)
		if c.ambush(); restart {
			c.Host("b").restart()
		}
		c.next(first, 10*time.Second)
	}
}

func TestWipedVoterElectsNobody(t *testing.T) {
	c, first := worstCase(t, 1, 5*time.Second, "a", "b", "c")
	c.ambush()
	c.Host("b").Wipe()
	c.Host("b").Start()
	c.run(6 * time.Second)
	c.termsSince(first, 0)
}

// The old leader's stalled disk makes it deaf to Raft, so only the refusal ends its lease.
func TestVoterRefusesTheLeaderThatItVotedOut(t *testing.T) {
	c, first := worstCase(t, 1, 5*time.Second, "a", "b", "c")
	c.Host("a").Disk.Stalled = true
	c.Host("c").Lease = 5 * time.Second
	c.prioritise(map[string]int32{"c": 1})
	c.Host("c").restart()
	c.ambush()
	c.run(2800 * time.Millisecond)
	c.split("c")
	c.heldBy(c.next(first, 6*time.Second), "c", tenure.Elected)
}

func TestFullDiskGrantsNoMoreThanARestartHonours(t *testing.T) {
	c, first := worstCase(t, 1, 500*time.Millisecond, "a", "b", "c")
	a, b := c.Host("a"), c.Host("b")
	b.Disk.Full, a.Lease = true, 4*time.Second
	c.Host("c").Offer(standDown)
	a.restart()
	second := c.next(first, 5*time.Second)
	c.ambush()
	b.Crash()
	b.Disk.Full = false
	b.Start()
	c.next(second, 10*time.Second)
}

// Followers repeat their last answer to a leader that they cannot hear.
func TestRepeatedAnswersExtendNothing(t *testing.T) {
	c, first := worstCase(t, 1, 500*time.Millisecond, "a", "b", "c")
	c.Cut = func(from, _ *Host) bool { return from == first.Holder }
	first.Holder.Disk.Stalled = true
	c.next(first, time.Second)
}

// Their rounds are readings of a clock that is gone.
func TestAnswersToAnEarlierRunCountForNothing(t *testing.T) {
	for seed := range uint64(6) {
		c, first := worstCase(t, seed, 500*time.Millisecond, "a", "b", "c")
		c.Host("b").Offer(standDown)
		c.Host("c").Offer(standDown)
		c.holdBack(first.Holder, 100*time.Millisecond, 3*time.Second)
		c.run(100 * time.Millisecond)
		first.Holder.restart()
		second := c.next(first, 2500*time.Millisecond)
		c.run(3 * time.Second)
		c.Host("b").Offer(stand)
		c.split("a")
		c.next(second, 15*time.Second)
	}
}

// holdBack delays all that is sent to a host in the coming span.
func (c cluster) holdBack(host *Host, span, by time.Duration) {
	usual, until := c.Delay, c.Now+span
	c.Delay = func(from, to *Host) time.Duration {
		if to == host && c.Now < until {
			return by
		}
		return usual(from, to)
	}
}

func TestLateHandoverDeposesNobody(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	first := c.start()
	c.holdBack(c.Host(first.Holder.Report().Succession[0]), 400*time.Millisecond, 3*time.Second)
	first.Holder.Offer(standDown)
	second := c.next(first, time.Second)
	c.run(5 * time.Second)
	c.stillLeads(second)
}

// The heir's votes come back while its disk is stalled, and it crashes before anyone hears more.
func TestNoTermIsWonTwice(t *testing.T) {
	for seed := range uint64(6) {
		c := lan(t, seed, "a", "b", "c")
		c.Lease, c.Delay = 5*time.Second, func(_, _ *Host) time.Duration { return 10 * time.Millisecond }
		first := c.start()
		heir := c.Host(first.Holder.Report().Succession[0])
		heir.Disk.Stalled = true
		first.Holder.Offer(standDown)
		c.run(15 * time.Millisecond)
		c.Cut = func(from, _ *Host) bool { return from == heir }
		c.run(50 * time.Millisecond)
		heir.Crash()
		heir.Disk.Stalled = false
		c.Heal()
		heir.Start()
		c.next(nil, 15*time.Second)
	}
}

// "b" is asked for its vote while its disk is stalled, then crashes, and is asked by another.
func TestNoVoteIsCastTwice(t *testing.T) {
	for seed := range uint64(6) {
		c, first := worstCase(t, seed, 500*time.Millisecond, "a", "b", "c")
		b := c.Host("b")
		b.Offer(standDown)
		c.split("c")
		c.run(time.Second)
		b.Disk.Stalled = true
		first.Holder.Resign()
		c.run(200 * time.Millisecond)
		b.Crash()
		b.Disk.Stalled = false
		c.split("a")
		b.Start()
		c.next(c.Terms[len(c.Terms)-1], 5*time.Second)
	}
}

// A candidate gives up while its term is not yet on disk, crashes, and stands in that term again.
// Had it released the term, its voter would promise a lease and tell the next winner nothing of it.
func TestNoTermIsReleasedAndThenWon(t *testing.T) {
	for seed := range uint64(6) {
		c, first := worstCase(t, seed, 500*time.Millisecond, "a", "b", "c")
		a, b := c.Host("a"), c.Host("b")
		c.split("c") // so that its log is too short to win
		if _, err := c.Ask(tenure.Command{Op: tenure.OpPin, Name: "b"}); err != nil {
			t.Fatal(err)
		}
		c.await("handover", time.Second, func() bool { return first.Told != 0 })
		c.run(20 * time.Millisecond)
		b.Disk.Stalled = true
		a.Resign()
		a.Crash()
		c.Heal()
		c.run(1700 * time.Millisecond)
		b.Crash()
		b.Disk.Stalled, b.Rate = false, slowestRate
		c.split("b")
		b.Start()
		c.run(time.Second)
		c.Heal()
		second := c.next(first, 5*time.Second)
		c.run(2 * time.Second)
		c.stillLeads(second)
	}
}

func TestLearnerGrantsNoLease(t *testing.T) {
	c, first := worstCase(t, 1, 500*time.Millisecond, "a", "b", "c")
	c.Listed = append(c.Listed, "d")
	if err := c.command(tenure.OpAdd, "d"); err != nil {
		t.Fatal(err)
	}
	d := c.AddHost("d")
	d.Start()
	c.await("learner", 5*time.Second, func() bool { return d.Disk.Size() > 0 })
	c.split("a", "d")
	c.next(first, time.Second)
}

// shed tries for a while to remove members, one after another.
func (c cluster) shed(span time.Duration, names ...string) {
	c.t.Helper()
	for end := c.Now + span; c.Now < end; c.run(50 * time.Millisecond) {
		if len(names) == 0 {
			continue
		}
		if done, _ := c.Ask(tenure.Command{Op: tenure.OpRemove, Name: names[0]}); done {
			names = names[1:]
		}
	}
}

// The winner tries to remove both members that know of the old lease, then forgets it in a restart.
func TestMembersStayUntilTheOldLeaseIsWaitedOut(t *testing.T) {
	c, first := worstCase(t, 1, 20*time.Second, "a", "b", "c")
	c.ambush()
	first.Holder.Crash()
	c.shed(12*time.Second, "a", "b")
	c.Host("c").restart()
	c.next(first, 30*time.Second)
}

// Between two renewals, the leader tries to remove both members that granted its lease.
func TestMembersStayUntilTheirGrantsHaveRunOut(t *testing.T) {
	c, first := worstCase(t, 1, 20*time.Second, "a", "b", "c", "d", "e")
	c.split("d", "e")
	c.run(8 * time.Second)
	end := first.End
	c.await("renewal", 5*time.Second, func() bool { return first.End != end })
	c.Heal()
	c.run(1500 * time.Millisecond)
	c.shed(500*time.Millisecond, "b", "c")
	c.split("a")
	c.next(first, 30*time.Second)
}

// Each member in turn is wiped, tells the wiped first name that it is empty, and rejoins the rest.
func TestOldAnswersFoundNothing(t *testing.T) {
	c := lan(t, 1, "a", "b", "c", "d", "e")
	c.start()
	c.split("a")
	c.Host("a").Wipe()
	c.Host("a").Start()
	for _, host := range c.Hosts[1:] {
		host.Wipe()
		c.split("a", host.Name)
		host.Start()
		c.run(2 * time.Second)
		c.split("a")
		c.awaitVoter(c.next(nil, time.Second), host.Name)
	}
	c.Heal()
	c.awaitVoter(c.next(nil, 0), "a")
}

func TestWitnessWithTheLongestLogWinsAndHandsOver(t *testing.T) {
	c, first := worstCase(t, 1, 500*time.Millisecond, "a", "b", "w")
	c.Host("w").Offer(witness)
	c.split("b")
	if err := c.command(tenure.OpAdd, "d"); err != nil {
		t.Fatal(err)
	}
	first.Holder.Crash()
	c.Heal()
	c.heldBy(c.next(first, 2*time.Second), "b", tenure.Failover)
}

// Only "b" holds the entry that removes it, so it must win, and commit that.
func TestWinnerThatCommitsItsOwnRemovalStepsDown(t *testing.T) {
	c, first := worstCase(t, 1, 500*time.Millisecond, "a", "b", "c", "d")
	c.shed(50*time.Millisecond, "b") // at first the leader only checks who is alive
	c.run(200 * time.Millisecond)
	c.split("a", "b")
	c.shed(50*time.Millisecond, "b")
	first.Holder.Crash()
	c.run(time.Second) // so that it takes a Term before it commits
	c.Heal()
	c.run(3 * time.Second)
	if term := c.next(first, 0); term.Holder.Name == "b" || member(term, "b").Name != "" {
		t.Errorf("%s leads, and knows b as %+v", term.Holder.Name, member(term, "b"))
	}
}

func TestMemberCatchesUpAfterALostSnapshot(t *testing.T) {
	for seed := range uint64(8) {
		c, first := worstCase(t, seed, 500*time.Millisecond, "a", "b", "c")
		first.Holder.StopTime = 0
		c.split("c")
		if err := c.command(tenure.OpAdd, "d"); err != nil {
			t.Fatal(err)
		}
		c.Cut = func(_, to *Host) bool { return to.Name == "c" && c.chance(0.5) }
		c.run(2 * time.Second)
		c.Heal()
		c.run(time.Second)
		c.stillLeads(first)
		if err := c.command(tenure.OpPin, "c"); err != nil {
			t.Fatal(err)
		}
	}
}
