package simulator

import (
	"strings"
	"testing"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// These scenarios are traces of the model with one rule taken out, which chance seldom finds. Each
// only stages the danger: the oracle fails the run at an overlap.

// three returns a cluster in which a leads and c is next. Their work never stops by itself, so that
// every term runs to its deadline.
func three(t *testing.T, prepare func(cluster)) (cluster, *Term) {
	c := lan(t, 1, "a", "b", "c")
	c.prefer("a", "c", "b")
	for _, host := range c.Hosts {
		host.Stopping = time.Hour
	}
	if prepare != nil {
		prepare(c)
	}
	return c, c.start()
}

// drop loses the messages that match, until the next call.
func (c cluster) drop(matches func(from, to string, m *wire.Message) bool) {
	c.Drop = func(from string, to *Host, m *wire.Message) bool { return matches(from, to.Name, m) }
}

// revoke makes voters revoke a term's session now, as they would on another's word. Safety must hold
// whenever any voter decides to revoke, so a scenario may choose the moment.
func (c cluster) revoke(term *Term, on ...string) {
	session := uint64(term.process.node.Participant.Session())
	for _, name := range on {
		p := c.Host(name).process
		p.hear(&wire.Silence{Electorate: &wire.Electorate{Voter: p.host.Disk.id}, Revoked: []*wire.Revocation{{Session: session}}})
	}
}

func isRaft(m *wire.Message) bool { return m.GetRaft() != nil }

func (c cluster) restart(name string) {
	c.Host(name).Crash()
	c.Host(name).Start()
}

func TestSuccessorWaitsOutTheLease(t *testing.T) {
	c, first := three(t, func(c cluster) {
		c.Host("a").Rate, c.Host("b").Rate, c.Host("c").Rate = slowestRate, fastestRate, fastestRate
	})
	c.Isolate(first.Holder)
	c.revoke(first, "b", "c")
	c.next(first, 3*time.Second)
}

// With slow links to the voters, the successor's own reading of the holder's clock decides.
func TestSuccessorAllowsForTheHoldersSlowClock(t *testing.T) {
	c, first := three(t, func(c cluster) {
		c.Host("a").Rate, c.Host("c").Rate = slowestRate, fastestRate
		c.Host("a").Lease = 20 * time.Second
	})
	c.Isolate(first.Holder)
	c.revoke(first, "b", "c")
	c.next(first, 25*time.Second)
}

func TestLeaseCountsFromSending(t *testing.T) {
	c, first := three(t, func(c cluster) {
		c.Delay = func(_, to *Host) time.Duration {
			if to.Name == "a" {
				return 200 * time.Millisecond
			}
			return time.Millisecond
		}
	})
	c.Isolate(first.Holder)
	c.next(first, 3*time.Second)
}

func TestOneRevocationEndsNoLease(t *testing.T) {
	c, first := three(t, nil)
	c.split("c")
	c.revoke(first, "c")
	c.run(5 * time.Second)
	c.stillLeads(first)
}

func TestOneVoterGrantsNoLease(t *testing.T) {
	c := lan(t, 1, "a", "b", "c", "d")
	c.prefer("a", "c")
	first := c.start()
	c.split("a", "b")
	c.run(2 * time.Second)
	if first.End() > c.Now {
		c.fatalf("overlap: half of the voters keep %v going", first)
	}
}

// silenceOnlyB leaves a its own vote and b's, and keeps b's revocation from both a and the log.
func silenceOnlyB(c cluster) {
	c.drop(func(from, to string, m *wire.Message) bool {
		return isRaft(m) || from+to == "ac" || from+to == "ca" || to == "a" && (m.GetSilence() != nil || m.GetGrant().GetRevoked())
	})
}

func TestRevokerPromisesNoMore(t *testing.T) {
	c, first := three(t, nil)
	silenceOnlyB(c)
	c.revoke(first, "b", "c")
	c.next(first, 3*time.Second)
	c.run(3 * time.Second)
}

func TestRevocationSurvivesARestart(t *testing.T) {
	c, first := three(t, nil)
	silenceOnlyB(c)
	c.revoke(first, "b", "c")
	c.run(20 * time.Millisecond)
	drop := c.Drop
	c.Drop = func(from string, to *Host, m *wire.Message) bool {
		return drop(from, to, m) || to.Name == "b" && m.GetSilence() != nil
	}
	c.restart("b")
	c.next(first, 3*time.Second)
	c.run(3 * time.Second)
}

func TestRevocationIsToldOnlyOnceOnDisk(t *testing.T) {
	c, first := three(t, nil)
	silenceOnlyB(c)
	c.Host("b").Disk.Stalled = true
	c.revoke(first, "b", "c")
	c.run(300 * time.Millisecond)
	drop := c.Drop
	c.Drop = func(from string, to *Host, m *wire.Message) bool {
		return drop(from, to, m) || to.Name == "b" && m.GetSilence() != nil
	}
	c.Host("b").Disk.pending = &wire.Record{} // the write is lost
	c.restart("b")
	c.run(3 * time.Second)
}

func TestRevocationSurvivesCompaction(t *testing.T) {
	c, first := three(t, func(c cluster) { c.MinLog, c.Elections[0].SaveEvery = 1, time.Millisecond })
	disk, session := &c.Host("b").Disk, uint64(first.process.node.Participant.Session())
	for start := c.Now; c.Now-start < time.Second; {
		// Each try makes a revocation and a compaction share a write, if one happens to be due.
		c.run(time.Millisecond)
		if disk.pending != nil && disk.pending.Snapshot == nil && len(disk.stored.Entries) >= 4 {
			break
		}
	}
	c.drop(func(from, _ string, m *wire.Message) bool { return from == "b" && m.GetSilence() != nil })
	c.revoke(first, "b")
	c.await("no compaction", time.Second, func() bool { return disk.pending.GetSnapshot() != nil })
	revokedInLog := c.Host("b").Snapshot().Table.Sessions[election.SessionID(session)].Revoked
	if len(disk.pending.Revoked) == 0 && !revokedInLog {
		c.fatalf("overlap: a compaction drops a revocation that the log lacks")
	}
}

func TestRestartedVoterAssumesItsPromise(t *testing.T) {
	c, first := three(t, nil)
	c.drop(func(from, to string, m *wire.Message) bool { return from+to == "ac" && m.GetRenew() != nil })
	c.run(3 * time.Second)
	c.Isolate(first.Holder)
	c.restart("b")
	c.run(50 * time.Millisecond)
	c.revoke(first, "b", "c")
	c.next(first, 4*time.Second)
}

// The holder wants a longer lease than the log allows, and the log cannot say yes.
func TestVoterPromisesNoMoreThanARestartAssumes(t *testing.T) {
	c, first := three(t, nil)
	c.drop(func(from, to string, m *wire.Message) bool {
		return isRaft(m) || from+to == "ac" && m.GetRenew() != nil
	})
	c.run(2 * time.Second)
	first.Holder.Pause(700 * time.Millisecond) // which teaches it a margin
	c.run(time.Second)
	c.stillLeads(first)
	c.Isolate(first.Holder)
	c.restart("b")
	c.run(20 * time.Millisecond)
	c.revoke(first, "b", "c")
	c.next(first, 4*time.Second)
}

// The voter applies a longer lease, promises it, and restarts before any later write.
func TestVoterForgetsNoLongerLease(t *testing.T) {
	c, first := three(t, nil)
	c.drop(func(from, to string, m *wire.Message) bool { return from+to == "ac" && m.GetRenew() != nil })
	c.run(2 * time.Second)
	first.Holder.Pause(700 * time.Millisecond)
	c.run(time.Second)
	c.stillLeads(first)
	c.Isolate(first.Holder)
	c.drop(func(_, _ string, m *wire.Message) bool { return isRaft(m) })
	c.restart("b")
	c.run(20 * time.Millisecond)
	c.revoke(first, "b", "c")
	c.next(first, 4*time.Second)
}

// A late copy of an early round asks for less than the voter has promised since.
func TestPromiseNeverShortens(t *testing.T) {
	c, first := three(t, nil)
	var early []*wire.Message
	c.drop(func(from, to string, m *wire.Message) bool {
		if from+to == "ab" && m.GetRenew() != nil {
			early = append(early, m)
		}
		return false
	})
	c.run(time.Second)
	first.Holder.Pause(700 * time.Millisecond)
	c.run(time.Second)
	c.Isolate(first.Holder)
	c.run(time.Millisecond)
	for _, name := range []string{"b", "c"} {
		c.Host(name).process.inject("a", early[0])
	}
	c.revoke(first, "b", "c")
	c.next(first, 4*time.Second)
}

func TestLoggedRevocationIsStillWaitedOut(t *testing.T) {
	c, first := three(t, func(c cluster) { c.Host("a").Lease = 10 * time.Second })
	c.Isolate(first.Holder)
	c.revoke(first, "b")
	c.next(first, 15*time.Second)
}

// blindHolder returns a cluster whose leader is a client that hears of no change to its queue, so that
// nothing but the protocol's own waits ends its term.
func blindHolder(t *testing.T, grace time.Duration) (cluster, *Term) {
	c := fleet(t, 2, 1)
	c.Grace = grace
	first := c.start()
	first.Holder.Stopping = time.Hour
	c.drop(func(_, to string, m *wire.Message) bool { return to == first.Holder.Name && m.GetUpdate() != nil })
	return c, first
}

func TestRevokedHolderStopsBeforeItSaysSo(t *testing.T) {
	c, first := blindHolder(t, time.Minute)
	c.revoke(first, "b")
	c.next(first, 3*time.Second)
}

func TestLearnerGrantsNoLease(t *testing.T) {
	c, first := three(t, nil)
	d := c.AddMember("d")
	c.Listed = append(c.Listed, "d")
	c.drop(func(from, _ string, m *wire.Message) bool { return from == "d" && m.GetProgress() != nil })
	c.mustOrder(election.Order{Verb: election.AddMember, Node: "d", Address: "d"})
	d.Start()
	c.await("d has no log", 5*time.Second, func() bool { return d.Snapshot().Table != nil })
	c.run(time.Second)
	c.split("a", "d")
	c.next(first, 4*time.Second)
	c.run(2 * time.Second)
}

// Members a and b are stuck in the version of five, and the holder counts on a third of a later one.
func TestAnswersOfTwoVersionsDoNotAddUp(t *testing.T) {
	c := lan(t, 1, "a", "b", "c", "d", "e")
	c.prefer("a", "c")
	c.Host("a").Stopping = time.Hour
	first := c.start()
	c.Host("b").Disk.Stalled = true
	c.mustOrder(election.Order{Verb: election.RemoveMember, Node: "e"})
	c.mustOrder(election.Order{Verb: election.RemoveMember, Node: "b"})
	c.stillLeads(first)
	c.split("a", "b")
	c.next(first, 4*time.Second)
	c.run(2 * time.Second)
}

// The voters that granted the lease are all replaced while it still runs.
func TestNewVotersAssumeTheOldPromises(t *testing.T) {
	c := lan(t, 1, "a")
	holder := c.AddClient("holder")
	holder.Lease, holder.Stopping = time.Minute, time.Hour
	c.Host("a").Stand(false)
	first := c.start()
	c.Isolate(holder)
	c.Listed = []string{"a", "b"}
	c.AddMember("b").Start()
	c.mustOrder(election.Order{Verb: election.AddMember, Node: "b", Address: "b"})
	c.await("b has no vote", 5*time.Second, func() bool { return c.Host("b").Snapshot().CaughtUp })
	c.mustOrder(election.Order{Verb: election.RemoveMember, Node: "a"})
	c.revoke(first, "b")
	c.next(first, 2*time.Minute)
}

// A voter that has the state, but never heard the holder, is the only one left after a change.
func TestChangeOfMembersRenewsTheAssumedPromise(t *testing.T) {
	c, first := three(t, func(c cluster) {
		holder := c.AddClient("holder")
		holder.Lease, holder.Stopping = 20*time.Second, time.Hour
		for _, member := range c.Members() {
			member.Stand(false)
		}
	})
	c.Host("c").Stand(true)
	c.drop(func(from, to string, m *wire.Message) bool { return from[0] == '@' && to == "c" || m.GetRelay() != nil })
	c.run(30 * time.Second)
	c.Isolate(first.Holder)
	c.mustOrder(election.Order{Verb: election.RemoveMember, Node: "a"})
	c.mustOrder(election.Order{Verb: election.RemoveMember, Node: "b"})
	c.revoke(first, "c")
	c.next(first, time.Minute)
}

// A revocation that only the disks of b and c hold must reach the log before both are gone.
func TestMembersStayUntilTheirRevocationsAreLogged(t *testing.T) {
	c, first := three(t, nil)
	unsettled := func(from, _ string, m *wire.Message) bool {
		if progress := m.GetProgress(); progress != nil && from != c.logLeader().Name {
			c.Host(c.logLeader().Name).process.inject(from, &wire.Message{Cluster: m.Cluster, Kind: &wire.Message_Progress{Progress: &wire.Progress{
				Sent: progress.Sent, Id: progress.Id, Version: progress.Version, Applied: progress.Applied,
			}}})
			return true
		}
		return false
	}
	c.drop(unsettled)
	for start := c.Now; c.Now-start < 5*time.Second; c.run(50 * time.Millisecond) {
		_, _ = c.Ask(election.Order{Verb: election.AddMember, Node: "d", Address: "d"})
		if len(first.Holder.Snapshot().Members) != 3 {
			c.fatalf("overlap: the members change while a majority has revocations outside the log")
		}
	}
}

func (c cluster) logLeader() *Host {
	for _, host := range c.Members() {
		if host.Up() && host.process.node.LeadsLog() {
			return host
		}
	}
	c.fatalf("the log has no leader")
	return nil
}

func TestReleaseWaitsForTheWork(t *testing.T) {
	c, first := three(t, func(c cluster) { c.Host("a").Stopping = 5 * time.Second })
	c.mustOrder(election.Order{Verb: election.Pin, Election: election.Default, Shard: election.AllShards, Node: "b"})
	if took := first.End() - first.Told; took < 5*time.Second {
		c.fatalf("cut short: the work had %v of its grace", took)
	}
}

func TestWorkThatNeverStopsIsLeftToRunOut(t *testing.T) {
	c, first := three(t, func(c cluster) { c.Grace = time.Second })
	first.Holder.Stand(false)
	c.next(first, 3*time.Second)
}

func TestUnhealthyHolderGetsOnlyWhatIsLeft(t *testing.T) {
	c, first := three(t, nil)
	first.Holder.Offer(func(p *pb.Profile) { p.Healthy = false })
	if second := c.next(first, 1100*time.Millisecond); second.Cause != pb.Cause_HEALTH {
		c.fatalf("%v follows, after %v", second, second.Cause)
	}
}

func TestLeavingUnderRunningWorkEndsNothing(t *testing.T) {
	c, first := blindHolder(t, 100*time.Millisecond)
	first.Holder.Leave()
	c.next(first, 3*time.Second)
}

// The session withdraws from claims that it has not seen, stands again, and is then shown them.
func TestWithdrawnClaimsStayDead(t *testing.T) {
	c, first := three(t, func(c cluster) { c.Host("a").Stopping = 0 })
	client := c.AddClient("client")
	c.prefer("a", "client")
	var held []*wire.Message
	c.drop(func(_, to string, m *wire.Message) bool {
		if to == "client" && len(m.GetUpdate().GetViews()) > 0 {
			held = append(held, m)
			return true
		}
		return false
	})
	client.Start()
	c.run(2 * time.Second)
	c.Host("b").Stand(false)
	c.Host("c").Stand(false)
	first.Holder.Stand(false)
	c.run(time.Second)
	stale := held[len(held)-1]
	c.Host("b").Stand(true)
	client.Stand(false)
	c.next(first, 2*time.Second)
	client.Stand(true)
	c.run(100 * time.Millisecond)
	client.process.inject("a", stale)
	c.run(time.Second)
}

// holdRequests keeps a client's requests from the log, and returns a function that lets the first through.
func (c cluster) holdRequests(name string) (release func()) {
	var held []func()
	c.Drop = func(from string, to *Host, m *wire.Message) bool {
		if !strings.HasPrefix(from, "@"+name) || m.GetRequest() == nil {
			return false
		}
		held = append(held, func() { to.process.inject(from, m) })
		return true
	}
	return func() { held[0]() }
}

func counting(t *testing.T) (cluster, *Term) {
	c := fleet(t, 2, 1)
	c.Elections = []Election{{Name: election.Default, Shards: 1, SaveEvery: 20 * time.Millisecond}}
	return c, c.start()
}

// The successor begins while its predecessor's last write is still in flight.
func TestLateWriteIsFenced(t *testing.T) {
	c, first := counting(t)
	release := c.holdRequests(first.Holder.Name)
	c.run(100 * time.Millisecond)
	first.Holder.Stand(false)
	second := c.next(first, time.Second)
	c.run(500 * time.Millisecond)
	c.holdRequests(second.Holder.Name)
	c.run(100 * time.Millisecond)
	release()
	c.run(100 * time.Millisecond)
	first.Holder.Stand(true)
	second.Holder.Kill(0)
	c.next(second, 3*time.Second)
	c.run(time.Second)
}

// A member's proposal reaches the log's leader a second time, after later writes.
func TestRepeatedProposalTakesNothingBack(t *testing.T) {
	c, first := counting(t)
	leader := c.logLeader()
	c.Cut = func(from, to *Host) bool { return from.Client && to == leader || to.Client && from == leader }
	c.run(3 * time.Second)
	var again func()
	c.Drop = func(from string, to *Host, m *wire.Message) bool {
		if msg := new(raftpb.Message); again == nil && proto.Unmarshal(m.GetRaft(), msg) == nil && msg.GetType() == raftpb.MsgProp {
			again = func() { to.process.inject(from, m) }
		}
		return false
	}
	c.run(500 * time.Millisecond)
	first.Holder.Pause(time.Minute)
	c.run(100 * time.Millisecond)
	again()
	c.next(first, 3*time.Second)
	c.run(time.Second)
}
