package simulator

import (
	"strings"
	"testing"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/election"
)

func (c cluster) foundsNothing(span time.Duration, saying string) {
	c.t.Helper()
	c.run(span)
	for _, host := range c.Members() {
		if host.Disk.joined() {
			c.fatalf("wrong founding: %s has joined a cluster", host.Name)
		}
	}
	if waiting := c.Hosts[0].Snapshot().Waiting; !strings.Contains(waiting, saying) {
		c.fatalf("it says %q, and nothing of %q", waiting, saying)
	}
}

func TestFoundingWaitsForEveryListedPeer(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	c.Host("a").Start()
	c.Host("b").Start()
	c.foundsNothing(10*time.Second, "waiting for c")
	c.start()
}

func TestFoundingNeedsOneList(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	c.AddMember("d")
	c.Host("c").Peers = []string{"a", "b", "c", "d"}
	for _, name := range c.Listed {
		c.Host(name).Start()
	}
	c.foundsNothing(10*time.Second, "the same --peers")
}

func TestShortListFoundsOnlyAfterInit(t *testing.T) {
	c := lan(t, 1, "a", "b")
	for _, host := range c.Hosts {
		host.Wipe()
		host.Start()
	}
	c.foundsNothing(10*time.Second, "caucus init")
	c.Host("b").Crash()
	c.Host("b").Disk.Init()
	c.start()
}

// The three founders are wiped together, and start again with a list that lacks the later members.
func TestWipedFoundersListenForTheLiveCluster(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	c.start()
	founders := c.Members()
	for _, name := range []string{"d", "e", "f", "g"} {
		c.Listed = append(c.Listed, name)
		c.mustOrder(election.Order{Verb: election.AddMember, Node: name, Address: name})
		c.AddMember(name).Start()
		c.await(name+" has no vote", 5*time.Second, func() bool { return c.Host(name).Snapshot().CaughtUp })
	}
	c.split("a", "b", "c") // as if the others were slow to dial
	for _, host := range founders {
		host.Wipe()
		host.Peers = []string{"a", "b", "c"}
		host.Start()
	}
	c.run(1500 * time.Millisecond)
	c.Heal()
	for _, host := range founders {
		c.await(host.Name+" has not rejoined", 20*time.Second, func() bool { return host.Snapshot().CaughtUp })
	}
}

func TestOldAnswersFoundNothing(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	blanks := map[string]*wire.Message{}
	c.drop(func(from, _ string, m *wire.Message) bool {
		if m.GetBlank().GetNonce() != 0 {
			blanks[from] = m
		}
		return false
	})
	c.start()
	a := c.Host("a")
	c.Isolate(a)
	a.Wipe()
	a.Start()
	c.run(3 * time.Second)
	for _, name := range []string{"b", "c"} {
		a.process.inject(name, blanks[name])
	}
	c.run(3 * time.Second)
}

func TestRemovalThatLosesTheMajorityIsRefused(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	c.start()
	var others []string
	for _, host := range c.Hosts {
		if host != c.logLeader() {
			others = append(others, host.Name)
		}
	}
	c.Host(others[0]).Crash()
	if err := c.order(election.Order{Verb: election.RemoveMember, Node: others[1]}); err == nil || !strings.Contains(err.Error(), "no majority") {
		c.fatalf("majority lost: the removal gives %v", err)
	}
}

func TestMemberCatchesUpFromALargeSnapshotThroughLoss(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	c.MinLog, c.Elections[0].SaveEvery = 1, time.Millisecond
	c.Elections = append(c.Elections, Election{Name: "orders", Shards: 1000})
	c.start()
	c.Elections[0].SaveEvery = 0
	away := c.Hosts[(c.logLeader().Index+1)%3]
	away.Wipe()
	c.run(3 * time.Second)
	c.Loss = 0.05
	away.Start()
	c.await("the member has not caught up", 30*time.Second, func() bool { return away.Snapshot().CaughtUp })
}

// At these distances, the answer that makes the log's leader offer a snapshot comes just before its next tick.
func TestFirstOfferOfASnapshotIsServed(t *testing.T) {
	for delay := 73 * time.Millisecond; delay < 78*time.Millisecond; delay += time.Millisecond {
		c := lan(t, 1, "a", "b", "c")
		c.Delay = func(_, _ *Host) time.Duration { return delay }
		c.start()
		for _, host := range c.Hosts {
			host.Stand(false)
		}
		c.run(5 * time.Second)
		offers := 0
		c.drop(func(_, _ string, m *wire.Message) bool {
			if msg := new(raftpb.Message); proto.Unmarshal(m.GetRaft(), msg) == nil && msg.GetType() == raftpb.MsgSnap {
				offers++
			}
			return false
		})
		away := c.Hosts[(c.logLeader().Index+1)%3]
		away.Wipe()
		away.Start()
		if c.await("the member has no snapshot", 30*time.Second, away.Disk.joined); offers != 1 {
			c.fatalf("%d offers of a snapshot at a delay of %v", offers, delay)
		}
	}
}

func TestStalledDiskEndsNoTermAndLosesTheLog(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	c.Elections[0].SaveEvery = 50 * time.Millisecond
	first := c.start()
	stalled := c.logLeader()
	stalled.Disk.Stalled = true
	c.run(6 * time.Second)
	saved := c.Seen["checkpoint saved"]
	c.run(2 * time.Second)
	c.stillLeads(first)
	if c.Seen["checkpoint saved"] == saved {
		c.fatalf("no checkpoint is saved while one disk is stalled")
	}
}

// The entry that puts the member first in the queue is one that its disk does not take.
func TestMemberWhoseDiskFailsDoesNotWaitForItsOwnLog(t *testing.T) {
	stall := func(_ cluster, h *Host) { h.Disk.Stalled = true }
	for name, fault := range map[string]struct {
		befall func(cluster, *Host)
		limit  time.Duration
	}{
		"full":    {func(_ cluster, h *Host) { h.Disk.Full = true }, 1100 * time.Millisecond},
		"stalled": {stall, 2200 * time.Millisecond},
		"stalled, and no feed reaches it": {func(c cluster, h *Host) {
			stall(c, h)
			c.Drop = func(_ string, to *Host, m *wire.Message) bool { return to == h && m.GetUpdate() != nil }
		}, 5500 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(4) {
				c := lan(t, seed, "a", "b", "c", "d", "e")
				c.prefer("a", "b", "c", "d", "e")
				c.start()
				c.run(5 * time.Second)
				fault.befall(c, c.Host("d"))
				for _, queued := range c.Hosts[:3] {
					queued.Stand(false)
				}
				c.await("no new leader", fault.limit, func() bool { return c.leading() != nil && c.leading().Holder.Index >= 3 })
			}
		})
	}
}

func TestIdleClusterWritesNothing(t *testing.T) {
	c := wan(t, 1, regionSets[0]...)
	c.Jitter = 0.02
	c.start()
	c.run(15 * time.Second)
	before := c.Hosts[0].Disk.Writes
	if c.run(time.Minute); c.Hosts[0].Disk.Writes != before {
		c.fatalf("%d writes in an idle minute", c.Hosts[0].Disk.Writes-before)
	}
}

// Floods from d get in through a, and floods to it get out through b. No path works both ways.
func TestMemberOnOneWayLinksNeverAsksForTheLog(t *testing.T) {
	for seed := range uint64(2) {
		c := lan(t, seed, "a", "b", "c", "d")
		c.start()
		c.Cut = func(from, to *Host) bool {
			return from.Name == "d" && to.Name != "a" || to.Name == "d" && from.Name != "b"
		}
		c.Drop = func(from string, _ *Host, m *wire.Message) bool {
			if raft := new(raftpb.Message); from == "d" && proto.Unmarshal(m.GetRaft(), raft) == nil && raft.GetType() == raftpb.MsgPreVote {
				c.fatalf("d asks for the log")
			}
			return false
		}
		for _, host := range c.Hosts {
			c.restart(host.Name)
		}
		c.run(5 * time.Second)
	}
}

func TestPauseUnderAWriteIsNotBlamedOnTheDisk(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	c.Elections[0].SaveEvery = 100 * time.Millisecond
	c.start()
	a := c.Host("a")
	a.Disk.Stalled = true
	c.await("no write", time.Second, func() bool { return a.Disk.pending != nil })
	a.Pause(5 * time.Second)
	c.run(5*time.Second + 100*time.Millisecond)
	if trouble := a.Snapshot().Members[0].Trouble; trouble != "" {
		c.fatalf("after the pause, %s", trouble)
	}
	c.await("the stall goes unnoticed", 3*time.Second, func() bool { return a.Snapshot().Members[0].Trouble != "" })
}

// The last member tells the other that its removal is committed, and crashes before its own disk says so.
// By then it has also sent entries that its own disk lacks.
func TestLastMemberRecoversFromACrashDuringARemoval(t *testing.T) {
	c := lan(t, 1, "a", "b")
	c.Hosts[0].Disk.Init()
	c.Elections = append(c.Elections, Election{Name: "orders", Shards: 8, SaveEvery: 100 * time.Millisecond})
	c.start()
	last := c.logLeader()
	removed := c.Hosts[1-last.Index]
	last.Disk.Latency = 200 * time.Millisecond
	for range 2000 {
		if _, _ = c.Ask(election.Order{Verb: election.RemoveMember, Node: removed.Name}); len(removed.Snapshot().Members) == 1 {
			break
		}
		c.run(5 * time.Millisecond)
	}
	last.Disk.pending, last.Peers = nil, []string{last.Name}
	c.restart(last.Name)
	if members := len(last.Snapshot().Members); members != 2 {
		c.fatalf("its disk has %d members", members)
	}
	c.next(c.leading(), 10*time.Second)
}

// A rolling restart waits for this, so a wiped member must not pass for the voter that it replaces.
func TestWipedMemberNeverLooksLikeAHealthyVoter(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	c.start()
	observer := c.logLeader()
	wiped := c.Hosts[(observer.Index+1)%3]
	wiped.Wipe()
	wiped.Start()
	c.run(700 * time.Millisecond)
	for wiped.Disk.stored.GetSnapshot() == nil {
		if m := observer.Snapshot().Members[wiped.Index]; m.Reachable && !m.Joining && m.Trouble == "" {
			c.fatalf("at %v it looks healthy", c.Now)
		}
		c.run(50 * time.Millisecond)
	}
}
