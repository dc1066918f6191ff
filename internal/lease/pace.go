package lease

import (
	"math"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/tenure"
)

const (
	// outage is the loss of all traffic that every term rides out.
	outage = 250 * time.Millisecond
	// minInterval is the time between renewals, unless the lease has room for more. Less would
	// shorten the lease by as much, at the price of an idle leader's CPU.
	minInterval = 50 * time.Millisecond
	// retryInterval is the time between tries while the other side is quiet.
	retryInterval = 20 * time.Millisecond
	// slack allows for the scheduler at both ends.
	slack = 20 * time.Millisecond
	// An answer that took longer than maxRoundTrip has waited out a pause. A lease to match would hold
	// up the next failover for as long again.
	maxRoundTrip = 2 * time.Second
)

// pace is a lease's timing. The leader works it out, and sends it with each renewal.
type pace struct {
	Length   time.Duration // of the lease
	Interval time.Duration // between renewals
	Patience time.Duration // the longest silence after which the leader may still be in office
}

// paceFor returns the shortest lease that rides out the outage.
//
// The budget runs from the sending of the last round that a majority answered until the work is
// told to stop. The outage may begin just before the next round, and the first try after it takes
// a round trip. Answers lost at its start cost nothing more, since followers repeat them.
func paceFor(shortest, quorumRTT, strain time.Duration) pace {
	notice, needed := tenure.Notice(shortest), neededBudget(quorumRTT)+strain
	length := max(shortest, tenure.Honoured(needed+notice))
	budget := tenure.Usable(length) - notice
	return pace{Length: length, Interval: max(minInterval, min(minInterval+budget-needed, length/7)), Patience: budget - quorumRTT}
}

func neededBudget(quorumRTT time.Duration) time.Duration {
	return minInterval + outage + retryInterval + quorumRTT + slack
}

// suspectAfter is the silence in which two renewals have gone missing.
func (p pace) suspectAfter() time.Duration { return 2*p.Interval + slack }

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

const (
	strainHalfLife = time.Minute
	maxStrain      = 2 * time.Second
	// ordinaryStall is how late a busy host wakes a process without that meaning anything.
	ordinaryStall = 50 * time.Millisecond
)

// strain is what experience adds to the budget. It rises at once and falls slowly, because a
// needless failover kills a job, while a slow one only delays it.
type strain struct {
	peak time.Duration
	at   clock.Time
}

func (s *strain) value(now clock.Time) time.Duration {
	if s.peak == 0 {
		return 0
	}
	return time.Duration(float64(s.peak) * math.Exp2(-float64(now.Sub(s.at))/float64(strainHalfLife)))
}

func (s *strain) raise(now clock.Time, to time.Duration) {
	if to > 0 && to > s.value(now) {
		s.peak, s.at = min(to, maxStrain), now
	}
}

// spent notes how much budget a renewal took to get through. After a near miss, the same again and
// a quarter more will pass.
func (s *strain) spent(now clock.Time, budget, quorumRTT time.Duration) {
	s.raise(now, budget+budget/4-neededBudget(quorumRTT))
}

// stalled notes that this process woke late, which could as well have happened in an outage.
func (s *strain) stalled(now clock.Time, late time.Duration) {
	s.raise(now, min(late, outage)-ordinaryStall)
}

// lostNeedlessly notes that a term ended though its holder was soon back in touch.
func (s *strain) lostNeedlessly(now clock.Time) { s.raise(now, 2*s.value(now)+outage) }
