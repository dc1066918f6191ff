package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/tenure"
)

const (
	// leaderWithin bounds the time from the last fault to a lasting term that every voter knows of. It
	// allows for the longest lease that faults can teach, twice.
	leaderWithin = 12 * time.Second
	// repairWithin bounds the time from then until every member votes. Each wiped one takes three
	// changes, and each change waits for a lease.
	repairWithin = 60 * time.Second
)

// recover ends all faults, and requires a leader, then a whole cluster.
func (c *chaos) recover() error {
	c.calm, c.onWrite = true, nil
	c.mend()
	if c.Seen["disk wiped"] == 0 && !c.reshaped && len(c.Terms) > 0 && c.chance(0.5) {
		c.leaveBareMajority()
		if err := c.await("a leader among a bare majority", leaderWithin, func(tenure.Member) bool { return false }); err != nil {
			return err
		}
		c.mend()
	}
	if err := c.await("a leader that every voter knows", leaderWithin, func(m tenure.Member) bool { return !m.Joining }); err != nil {
		return err
	}
	return c.await("a vote for every member", repairWithin, func(tenure.Member) bool { return true })
}

func (c *chaos) mend() {
	c.tracef("faults stop")
	c.calmAt = c.Now
	c.Heal()
	for _, host := range c.Hosts {
		host.Disk.Stalled, host.Disk.Full, host.StopTime = false, false, 0
		host.Offer(func(p *place.Profile) { p.Standing, p.Healthy = true, true })
		if host.Up() && host.Disk.state == nil && host.process.peers != len(c.Listed) {
			host.Crash() // founding needs the same list everywhere
		}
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
		case len(joined) <= len(c.Hosts)/2:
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

// await waits until a term has lasted a while, and the chosen members vote and have heard of it.
func (c *chaos) await(what string, limit time.Duration, chosen func(tenure.Member) bool) error {
	const step = 100 * time.Millisecond
	for start := c.Now; c.Now-start < limit; {
		term := c.Leading()
		if term == nil && c.majorityLost() {
			c.foundAgain()
			start = c.Now
		}
		if term != nil && c.Now-max(c.calmAt, term.Start) >= term.Holder.process.lease && c.known(term, chosen) {
			return nil
		}
		if err := c.Run(step); err != nil {
			return err
		}
	}
	for _, host := range c.Hosts {
		report := host.Report()
		c.tracef("%s knows of %v among %v; %s; stores %s", host.Name, host.Leader(), report.Members, report.Waiting, host.Disk.state)
	}
	return fmt.Errorf("at %v: liveness: %v without faults did not bring %s", c.Now, limit, what)
}

func (c *chaos) known(term *Term, chosen func(tenure.Member) bool) bool {
	members := term.Holder.Report().Members
	return len(members) > 0 && !slices.ContainsFunc(members, func(m tenure.Member) bool {
		return chosen(m) && (m.Joining || c.Host(m.Name).Leader().Token != term.Token)
	})
}

// majorityLost is the one excuse for having no leader. It goes by the disks alone: in every roster
// that goes with a longest log, half of the voters' disks have been wiped.
func (c *chaos) majorityLost() bool {
	if c.Seen["disk wiped"] == 0 {
		return false
	}
	var disks []contents
	for _, host := range c.Hosts {
		if host.Disk.state != nil {
			disks = append(disks, host.Disk.read())
		}
	}
	for _, disk := range disks {
		longest := !slices.ContainsFunc(disks, func(other contents) bool {
			return other.Roster.Cluster == disk.Roster.Cluster && slices.Compare(other.logEnd(), disk.logEnd()) > 0
		})
		if longest && c.hasMajority(disk) {
			return false
		}
	}
	return len(disks) > 0
}

func (c *chaos) hasMajority(disk contents) bool {
	lead := 0
	for _, member := range disk.Roster.Members {
		if member.Voter && c.Host(member.Name).Disk.id == member.ID {
			lead++
		} else if member.Voter {
			lead--
		}
	}
	return lead > 0
}

// foundAgain does what the manual says: stop all, wipe all, start all.
func (c *chaos) foundAgain() {
	c.tracef("a majority of disks is lost")
	c.Seen["new founding"]++
	for _, host := range c.Hosts {
		host.Wipe()
	}
	for _, host := range c.Hosts {
		host.Start()
	}
}
