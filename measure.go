package caucus

import (
	"encoding/binary"
	"sync"
	"time"

	"github.com/caucus/caucus/internal/builtin"
	"github.com/caucus/caucus/internal/clock"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/election/near"
	"github.com/caucus/caucus/internal/election/place"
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
		if n.declared.weigh(trips); first || near.Changed(told, trips) {
			tell(trips)
			told, first, pause = trips, false, measureEvery
		}
	}
}

// peerClients is how many clients each peer has declared. A peer that stands for nothing writes
// nothing to an engine's server, so it tells the others in the handshake, and they pass the figure on.
type peerClients struct {
	mu     sync.Mutex
	counts map[string]uint64
}

func declareClients(count int) []byte { return binary.AppendUvarint(nil, uint64(count)) }

func (p *peerClients) meet(name string, introduction []byte) {
	count, _ := binary.Uvarint(introduction) // which is 0 if there is none
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.counts == nil {
		p.counts = map[string]uint64{}
	}
	p.counts[name] = min(count, place.MaxClients)
}

// weigh adds each peer's clients to the round trip to it.
func (p *peerClients) weigh(trips []*pb.RoundTrip) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, trip := range trips {
		trip.Weight = float64(p.counts[trip.To])
	}
}
