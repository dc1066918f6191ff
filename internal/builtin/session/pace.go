package session

import (
	"math"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
)

// DefaultRideOut is the outage that etcd's leader survives at its defaults.
const DefaultRideOut = 750 * time.Millisecond

const (
	// The time between rounds while a term rests on them. Less would shorten the lease by as much, at
	// the price of idle CPU. Clients are many, so they take longer. So does a member of a large cluster,
	// whose every round is many packets.
	memberInterval = 50 * time.Millisecond
	clientInterval = 100 * time.Millisecond
	// retryInterval is a member's time between rounds while answers are late. A client only doubles
	// its pace, or hundreds of them would bury members that were only slow.
	retryInterval = 20 * time.Millisecond
	// A successor keeps a lease ready, so that it can begin without asking anyone.
	successorInterval = 250 * time.Millisecond
	// A session that is in no queue only shows that it is alive. The members' share grows with the
	// square of their number, so they slow down as they grow.
	idleInterval      = time.Second
	intervalPerMember = 50 * time.Millisecond

	// slack allows for the scheduler at both ends.
	slack = 20 * time.Millisecond
	// revocationTime lets a revocation reach a disk before the lease that it waits out has ended.
	revocationTime = 30 * time.Millisecond
	// An answer that took longer than maxRoundTrip has waited out a pause. A lease to match would hold
	// up the next failover for as long again.
	maxRoundTrip = 2 * time.Second
)

// pace is the timing of a session's rounds.
type pace struct {
	length          time.Duration // of the lease; 0 asks for none
	interval, retry time.Duration
	patience        time.Duration // the silence after which the session may be revoked
	rideOut         time.Duration
}

// holding returns the pace of the shortest lease that rides out the outage.
//
// The budget runs from the sending of the last round that a majority answered until the work is
// told to stop. The outage may begin just before the next round, and the first try after it takes
// a round trip. Answers lost at its start cost nothing more, since voters repeat them.
func (c *Config) holding(few bool, quorumRTT, farthest, margin time.Duration) pace {
	p := pace{interval: clientInterval, retry: clientInterval}
	if !c.Member {
		p.retry /= 2
	} else if few {
		p = pace{interval: memberInterval, retry: retryInterval}
	}
	needed := c.RideOut + p.interval + p.retry + quorumRTT + slack + margin
	p.length = max(c.MinLease, election.Honoured(needed+c.StopTime))
	budget := election.Usable(p.length) - c.StopTime
	// A floor under the lease leaves room to spare. Rounds stay close enough for silence to show within
	// about a second, so that the status does not go on calling a dead holder alive.
	p.interval += min(budget-needed, p.length/20, successorInterval-p.interval)
	p.rideOut = budget - p.interval - p.retry - quorumRTT - slack
	// Voters hold off for as long as their revocations still reach a successor before the lease ends.
	p.patience = budget - quorumRTT + max(0, c.StopTime-revocationTime-farthest/4)
	return p
}

// waiting returns the pace of a successor. Its lease may lapse in an outage, which costs nothing.
func (p pace) waiting() pace {
	interval := max(p.interval, min(successorInterval, p.rideOut/3))
	p.patience += interval - p.interval
	p.interval, p.retry = interval, max(p.retry, min(interval, clientInterval))
	return p
}

// idle returns the pace of a session that needs no lease.
func (c *Config) idle(p pace, members int) pace {
	p.length, p.interval = 0, max(idleInterval, time.Duration(members)*intervalPerMember)
	p.retry, p.patience = p.interval/2, p.patience+3*p.interval
	if c.Member {
		p.retry /= 2
	}
	return p
}

// roundTrip estimates how long a majority takes to answer, as TCP does for one peer. Lost packets
// show in it, since a farther member then completes the majority.
type roundTrip struct {
	mean, deviation time.Duration
	samples         int
}

func (r *roundTrip) add(sample time.Duration) {
	const memory = 8
	sample = min(sample, maxRoundTrip)
	r.samples = min(r.samples+1, memory)
	if r.samples > 1 {
		r.deviation += ((sample - r.mean).Abs() - r.deviation) / memory
	}
	r.mean += (sample - r.mean) / time.Duration(r.samples)
}

func (r *roundTrip) typical() time.Duration { return r.mean + r.deviation }

func (r *roundTrip) overdue() time.Duration { return r.mean + 2*r.deviation + slack }

// retryAfter is when to try every path. A pause can leave the estimate at seconds, and a session that only
// those tries reach would then take very long to learn better.
func (r *roundTrip) retryAfter() time.Duration { return min(r.overdue(), idleInterval) }

const (
	marginHalfLife = time.Minute
	// ordinaryStall is how late a busy host wakes a process without that meaning anything.
	ordinaryStall = 100 * time.Millisecond
)

// adaptiveMargin is what experience adds to the budget. It rises at once and falls slowly, because
// a needless failover kills a job, while a slow one only delays it.
type adaptiveMargin struct {
	peak time.Duration
	at   clock.Time
}

func (m *adaptiveMargin) value(now clock.Time) time.Duration {
	if m.peak == 0 {
		return 0
	}
	return time.Duration(float64(m.peak) * math.Exp2(-float64(now.Sub(m.at))/float64(marginHalfLife)))
}

func (m *adaptiveMargin) raise(now clock.Time, to time.Duration) {
	if to > m.value(now) {
		m.peak, m.at = to, now
	}
}
