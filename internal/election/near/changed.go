package near

import (
	"slices"
	"time"

	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// These are half of the gain that is worth a move, so that what goes untold cannot be worth one.
const (
	minChangeShare = 0.05
	minChange      = time.Millisecond
)

// Changed reports whether round trips differ enough from those last told to be worth an entry in
// the table. Their order does not matter.
func Changed(told, measured []*pb.RoundTrip) bool {
	return len(told) != len(measured) || slices.ContainsFunc(measured, func(now *pb.RoundTrip) bool {
		i := slices.IndexFunc(told, func(was *pb.RoundTrip) bool { return was.GetTo() == now.GetTo() })
		return i < 0 || told[i].GetWeight() != now.GetWeight() || told[i].GetRelayed() != now.GetRelayed() ||
			differs(time.Duration(told[i].GetDuration()), time.Duration(now.GetDuration()))
	})
}

// differs compares two round trips, of which zero means out of reach.
func differs(was, now time.Duration) bool {
	change := (now - was).Abs()
	return (was == 0) != (now == 0) || change >= minChange && float64(change) >= minChangeShare*float64(was)
}
