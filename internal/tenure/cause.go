package tenure

import "github.com/caucus/caucus/internal/election/place"

// Cause says why a term ends, and so why the next one begins. Its values go on the wire.
type Cause uint8

// The causes.
const (
	NoCause  Cause = iota
	Elected        // the winner had known no leader since it started
	Failover       // the lease ran out
	Resigned       // the leader's work returned, or its node stopped standing
	Health         // the leader failed its health check
	Transfer       // an operator moved the lead
	Priority       // a member with a higher priority was ready
	Latency        // a better placed member was ready
)

func (c Cause) String() string {
	names := [...]string{"", "elected", "failover", "resigned", "health", "transfer", "priority", "latency"}
	if int(c) >= len(names) {
		return "unknown"
	}
	return names[c]
}

// CauseOf gives the cause of a term that ends for a move.
func CauseOf(reason place.Reason) Cause {
	return [...]Cause{place.ForPin: Transfer, place.ForPriority: Priority, place.ForLatency: Latency}[reason]
}
