package simulator

import (
	"fmt"
	"slices"
	"time"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

const (
	// leaderWithin bounds the time from the last fault until every shard has a lasting term that all
	// know of. It allows for the longest lease that faults can teach, twice, and an election in the log.
	leaderWithin = 15 * time.Second
	// repairWithin bounds the time from then until every member votes. A wiped one takes three changes.
	repairWithin = 30 * time.Second
)

// recover ends all faults, and requires leaders, then a whole cluster.
func (c *chaos) recover() error {
	c.calm, c.onWrite = true, nil
	c.mend()
	if c.Seen["disk wiped"] == 0 && !c.reshaped && len(c.Terms) > 0 && c.chance(0.3) {
		c.leaveBareMajority()
		if err := c.await("leaders among a bare majority", leaderWithin, func(election.Member) bool { return false }); err != nil {
			return err
		}
		c.mend()
	}
	if err := c.await("leaders that every voter knows", leaderWithin, func(m election.Member) bool { return !m.Joining }); err != nil {
		return err
	}
	return c.await("a vote for every member", repairWithin, func(election.Member) bool { return true })
}

func (c *chaos) mend() {
	c.tracef("faults stop")
	c.calmAt = c.Now
	c.Heal()
	for _, host := range c.Hosts {
		host.Disk.Stalled, host.Disk.Full, host.Stopping = false, false, 0
		host.Offer(func(p *pb.Profile) { p.Healthy = true })
		host.Stand(true)
		host.Start()
	}
}

// leaveBareMajority leaves no more than the third promise assumes: a majority, with a candidate
// among it, joined by a tree of links. The other members, and all other links, may stay broken.
func (c *chaos) leaveBareMajority() {
	c.Seen["bare majority"]++
	var works [maxHosts][maxHosts]bool
	share := pick(c, []float64{0, 0.3, 0.7})
	for i := range maxHosts * maxHosts {
		works[i/maxHosts][i%maxHosts] = c.chance(share)
	}
	joined := []int{0}
	for _, i := range c.random.Perm(len(c.Hosts)) {
		switch host := c.Hosts[i]; {
		case i == 0:
		case !host.Client && len(joined) <= len(c.founders)/2:
			j := pick(c, joined)
			works[i][j], works[j][i], joined = true, true, append(joined, i)
		case c.chance(0.3):
			host.Crash()
		default:
			host.Disk.Stalled, host.Disk.Full = c.chance(0.3), c.chance(0.3)
		}
	}
	c.tracef("hosts %v are joined by a tree, and %.0f%% of other links work", joined, 100*share)
	c.Cut = func(from, to *Host) bool { return !works[from.Index][to.Index] }
}

// await waits until every shard's term has lasted a while, and the chosen members vote and have
// heard of those terms.
func (c *chaos) await(what string, limit time.Duration, chosen func(election.Member) bool) error {
	const step = 100 * time.Millisecond
	for start := c.Now; c.Now-start < limit; {
		if c.settled(chosen) {
			return nil
		}
		if c.Now-start > 3*time.Second && c.majorityLost() {
			c.foundAgain()
			start = c.Now
		}
		if err := c.Run(step); err != nil {
			return err
		}
	}
	for _, host := range c.Hosts {
		s := host.Snapshot()
		c.tracef("%s knows of %v among %v; %s", host.Name, host.Leader(election.Default, 0), s.Members, s.Waiting)
		if s.Table != nil {
			table := s.Table.Encode()
			c.tracef("  its table at %d: %v %v", table.Index, table.Sessions, table.Elections)
		}
	}
	return fmt.Errorf("at %v: liveness: %v without faults did not bring %s", c.Now, limit, what)
}

func (c *chaos) settled(chosen func(election.Member) bool) bool {
	for _, e := range c.Elections {
		for shard := range e.Shards {
			term := c.Leading(e.Name, shard)
			if term == nil {
				return false
			}
			s := term.Holder.Snapshot()
			unaware := func(m election.Member) bool {
				return chosen(m) && (m.Joining || !c.Host(m.Name).Snapshot().CaughtUp || c.Host(m.Name).Leader(e.Name, shard).Token != term.Token)
			}
			if c.Now-max(c.calmAt, term.Start) < s.Lease || slices.ContainsFunc(s.Members, unaware) {
				return false
			}
		}
	}
	return true
}

// majorityLost is the one excuse for having no leader. It goes by the disks alone: in a membership
// that a longest log must pass through, half of the voters' disks have been wiped.
func (c *chaos) majorityLost() bool {
	if c.Seen["disk wiped"] == 0 {
		return false
	}
	joined := slices.DeleteFunc(c.Members(), func(h *Host) bool { return !h.Disk.joined() })
	kept := func(m *wire.Member) bool { return c.Host(m.Name).Disk.id == m.Id }
	for _, host := range joined {
		longest := !slices.ContainsFunc(joined, func(other *Host) bool { return other.Disk.longerThan(&host.Disk) })
		if longest && !slices.ContainsFunc(host.Disk.memberships(), func(m *wire.Membership) bool { return !m.HasMajority(kept) }) {
			return false
		}
	}
	return true
}

// foundAgain stops every member, wipes them all, and starts them with one list.
func (c *chaos) foundAgain() {
	c.tracef("a majority of disks is lost")
	c.Seen["new founding"]++
	for _, host := range c.Members() {
		host.Wipe()
		host.Peers = nil
		host.Disk.Init()
	}
	_ = c.Run(3 * time.Second) // for packets in flight, and the clients' leases; the next run reports a failure
	for _, host := range c.Members() {
		host.Start()
	}
	_ = c.Run(2 * time.Second)
}
