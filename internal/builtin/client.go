package builtin

import (
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/builtin/node"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/job/proof"
	"github.com/caucus/caucus/internal/mesh"
	"github.com/caucus/caucus/internal/mesh/route"
)

// ClientConfig is what a client runs on.
type ClientConfig struct {
	Mesh  *mesh.Client
	Guard proof.Guard // may be nil
}

// NewClient returns a client. Wire the mesh's callbacks to the backend, then call Changed.
func NewClient(setup election.Setup, config ClientConfig) *Backend {
	b := newBackend(setup, node.NewClient(setup.Clock(), nodeConfig(setup, config.Guard), &clientHost{mesh: config.Mesh}), config.Mesh)
	b.changed = func() { tellGuard(config.Guard, config.Mesh) }
	b.release = func() error { return nil }
	return b
}

type clientHost struct {
	mesh    *mesh.Client
	members []string
}

func (h *clientHost) Send(to string, payload []byte, _ route.Reach) { h.mesh.Send(to, payload) }

func (h *clientHost) SetPeers(addresses map[string]string) {
	h.members = slices.Sorted(maps.Keys(addresses))
	h.mesh.SetPeers(addresses)
}

func (h *clientHost) RoundTrips() (trips []*pb.RoundTrip) {
	for _, name := range h.members {
		if rtt := h.mesh.RoundTrip(name); rtt > 0 {
			trips = append(trips, &pb.RoundTrip{To: name, Duration: int64(rtt)})
		}
	}
	return trips
}

func nodeConfig(setup election.Setup, guard proof.Guard) node.Config {
	config := node.Config{Setup: setup, Seed: rand.Uint64(), Wall: time.Now}
	if guard != nil {
		hash := guard.Hash()
		config.CrashHash = hash[:]
	}
	return config
}

// addressed is either kind of mesh.
type addressed interface{ Addresses() []netip.AddrPort }

// tellGuard keeps the guard's list of members current, so that its proof reaches them.
func tellGuard(guard proof.Guard, mesh addressed) {
	if guard != nil {
		guard.SetMembers(mesh.Addresses())
	}
}
