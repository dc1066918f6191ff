package caucus

import (
	"time"

	"github.com/caucus/caucus/internal/builtin"
	"github.com/caucus/caucus/internal/clock"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/election/near"
)

const (
	// awaitPeers bounds how long a new node says that it is still measuring its peers.
	awaitPeers   = 1500 * time.Millisecond
	measureSoon  = 50 * time.Millisecond
	measureEvery = 5 * time.Second // each change is a write to the engine's server
)

// startMeasuring keeps the profile's round trips current. The built-in engine measures its members itself.
func (n *Node) startMeasuring() {
	// The profile says that it is measuring until both kinds of figure are in. Node.mu guards these.
	awaitsPeers, awaitsTargets := n.config.Engine != nil && n.mesh != nil, len(n.config.Near) > 0
	hasPeers, hasTargets := awaitsPeers, awaitsTargets
	if hasPeers {
		n.background.Go(func() {
			n.watchPeers(func(trips []*pb.RoundTrip) {
				n.offer(func(p *pb.Profile) { p.Members, p.Measuring, awaitsPeers = trips, awaitsTargets, false })
			})
		})
	}
	if hasTargets {
		targets, _ := near.Parse(n.config.Near...) // Start has checked them
		n.background.Go(func() {
			near.Watch(n.ctx, targets, func(trips []*pb.RoundTrip) {
				n.offer(func(p *pb.Profile) { p.Targets, p.Measuring, awaitsTargets = trips, awaitsPeers, false })
			})
		})
	}
}

// watchPeers calls tell with the first round trips to the peers, and after that when they change.
func (n *Node) watchPeers(tell func([]*pb.RoundTrip)) {
	var told []*pb.RoundTrip
	for began, first, pause := time.Now(), true, measureSoon; clock.Sleep(n.ctx, pause); {
		trips := builtin.RoundTrips(n.mesh.View())
		if first && len(trips) < len(n.config.Peers)-1 && time.Since(began) < awaitPeers {
			continue
		}
		if first || near.Changed(told, trips) {
			tell(trips)
			told, first, pause = trips, false, measureEvery
		}
	}
}
