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
	if n.config.Engine != nil && n.mesh != nil {
		n.background.Go(n.measurePeers)
	}
}

func (n *Node) measurePeers() {
	var told []*pb.RoundTrip
	for began, measuring, pause := time.Now(), true, measureSoon; clock.Sleep(n.ctx, pause); {
		trips := builtin.RoundTrips(n.mesh.View())
		if measuring && len(trips) < len(n.config.Peers)-1 && time.Since(began) < awaitPeers {
			continue
		}
		if measuring || near.Changed(told, trips) {
			n.offer(func(p *pb.Profile) { p.Members, p.Measuring = trips, false })
			told, measuring, pause = trips, false, measureEvery
		}
	}
}
