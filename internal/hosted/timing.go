package hosted

import (
	"cmp"
	"time"

	"github.com/caucus/caucus/internal/election"
)

const (
	// A renewal that gets no answer is sent again after at most maxRetry, and sooner as the lease runs
	// down, until the tries are minRetry apart. The margin is for the last one's round trip.
	minRetry = 100 * time.Millisecond
	maxRetry = time.Second
	margin   = 150 * time.Millisecond

	// A holder is suspected when its confirmation is late by silenceSlack, or by distantSlack in the
	// eyes of a node that is not next in line.
	silenceSlack = 1250 * time.Millisecond
	distantSlack = 6 * time.Second
)

// timing is a node's settings, with the engine's defaults filled in.
type timing struct {
	rideOut, stopTime, minLease time.Duration
	confirms                    bool
}

// pace is how long a lease is, and how often it is renewed.
type pace struct{ length, interval time.Duration }

func newTiming(config Config) timing {
	rideOut := cmp.Or(config.RideOut, config.Info.RideOut)
	return timing{
		rideOut:  rideOut,
		stopTime: cmp.Or(config.StopTime, election.DefaultStopTime(max(config.MinLease, config.Info.RideOut, 5*time.Second))),
		minLease: config.MinLease,
		confirms: config.Confirms,
	}
}

// pace returns the lease of a holder that shares the server with the given number of sessions. Many
// sessions renew less often, so that together they make about a dozen requests a second.
func (t timing) pace(sessions int) pace {
	// client-go compares whole seconds, so a record that it may read is renewed at most once in each.
	shortest, each, longest := time.Second, 100*time.Millisecond, min(3*time.Second, t.rideOut)
	if t.confirms {
		shortest = min(max(t.rideOut/4, minRetry), time.Second)
		each, longest = 250*time.Millisecond, min(5*time.Second, t.rideOut*5/3)
	}
	interval := max(shortest, min(time.Duration(sessions)*each, longest), t.minLease/12)
	length := election.Honoured(t.rideOut + interval + minRetry + margin + t.stopTime).Round(time.Millisecond)
	return pace{max(length, t.minLease), interval}
}

// slowest returns the pace of any number of sessions.
func (t timing) slowest() pace { return t.pace(election.MaxClients) }

// ridesOut returns the longest outage that ends no term at a pace.
func (t timing) ridesOut(p pace) time.Duration {
	return (election.Usable(p.length) - p.interval - minRetry - margin - t.stopTime).Round(10 * time.Millisecond)
}
