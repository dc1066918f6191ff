package node

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/clock"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/election/near"
	"github.com/caucus/caucus/internal/mesh/route"
)

const (
	// awaitStragglers bounds how long a new node says that it is still measuring.
	awaitStragglers = 1500 * time.Millisecond
	measureSoon     = 50 * time.Millisecond
	// Each change of a profile is an entry of the log, so there is a limit on how often one is made.
	memberMeasureEvery = time.Second
	measurePerMember   = 200 * time.Millisecond
	clientMeasureEvery = 5 * time.Second
)

// measurements is what a node knows of its distance from the members.
type measurements struct {
	offered      *pb.Profile
	roundTrips   []*pb.RoundTrip
	measuring    bool
	measureUntil clock.Time
	measureAt    clock.Time
	farthest     time.Duration

	view        *route.View // nil on a client
	hadMajority bool
}

// Offer replaces the profile. The node adds its round trips to the members.
func (n *Node) Offer(now clock.Time, profile *pb.Profile) {
	n.offered = profile
	n.Participant.Offer(now, n.profile())
}

func (n *Node) profile() *pb.Profile {
	profile := proto.CloneOf(n.offered)
	profile.Members, profile.Measuring = n.roundTrips, profile.Measuring || n.measuring
	return profile
}

// Farthest implements transport.Transport.
func (n *Node) Farthest() time.Duration { return n.farthest }

// measure does not wake an idle node, which is called often enough for other reasons.
func (n *Node) measure(now clock.Time) (wake clock.Time) {
	if n.memberHost != nil && n.memberHost.View() != n.view {
		n.view = n.memberHost.View()
		n.viewChanged(now)
	}
	if now >= n.measureAt {
		n.takeRoundTrips(now)
	}
	if n.measuring {
		return n.measureAt
	}
	return clock.Never
}

func (n *Node) takeRoundTrips(now clock.Time) {
	trips := n.host.RoundTrips()
	complete, farthest := n.membership != nil || n.member != nil, time.Duration(0)
	for _, name := range n.memberNames() {
		i := slices.IndexFunc(trips, func(trip *pb.RoundTrip) bool { return trip.To == name && trip.Duration > 0 })
		if i >= 0 {
			farthest = max(farthest, time.Duration(trips[i].Duration))
		}
		complete = complete && (i >= 0 || n.member != nil && name == n.config.Name)
	}
	// Waits are sized for the members that are out of reach too, since they may come back at any time.
	if complete || farthest > n.farthest {
		n.farthest = min(farthest, time.Second)
	}
	measuring := n.measuring && !complete && now < n.measureUntil
	if measuring != n.measuring || !measuring && near.Changed(n.roundTrips, trips) {
		n.roundTrips, n.measuring = trips, measuring
		n.Participant.Offer(now, n.profile())
	}
	switch {
	case measuring:
		n.measureAt = now.Add(measureSoon)
	case n.member != nil:
		n.measureAt = now.Add(max(memberMeasureEvery, time.Duration(len(trips))*measurePerMember))
	default:
		n.measureAt = now.Add(clientMeasureEvery)
	}
}

func (n *Node) memberNames() (names []string) {
	if n.membership == nil && n.view != nil {
		return n.view.Names
	}
	return n.membership.VoterNames()
}

func (n *Node) viewChanged(now clock.Time) {
	if n.Participant.Session() == 0 {
		n.measureAt = min(n.measureAt, now.Add(measureSoon)) // the session should open with the best figures, and they cost nothing yet
	}
	hasMajority := n.membership.HasMajority(func(m *wire.Member) bool { return n.reachable(m.Name) })
	if hasMajority && !n.hadMajority && n.member.Log().Leader() == 0 {
		n.member.Hasten(now, "")
	}
	n.hadMajority = hasMajority
}

func (n *Node) reachable(name string) bool {
	if n.view == nil {
		return false
	}
	i, listed := slices.BinarySearch(n.view.Names, name)
	return listed && n.view.Reachable[i]
}

// RoundTrips returns a member's round trips to the others that it reaches, by whatever path.
func RoundTrips(view *route.View) (trips []*pb.RoundTrip) {
	for i, name := range view.Names {
		if hops, rtt, ok := view.Path(view.Self, i); ok && i != view.Self {
			trips = append(trips, &pb.RoundTrip{To: name, Duration: int64(rtt), Relayed: len(hops) > 2})
		}
	}
	return trips
}
