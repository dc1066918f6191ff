package builtin

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/membership"
	"github.com/caucus/caucus/internal/builtin/node"
	"github.com/caucus/caucus/internal/builtin/store"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/job/proof"
	"github.com/caucus/caucus/internal/mesh"
	"github.com/caucus/caucus/internal/mesh/route"
)

// MemberConfig is what a member runs on.
type MemberConfig struct {
	Peers map[string]string
	Mesh  *mesh.Mesh   // nil for a solo node
	Store *store.Store // nil to keep nothing; the backend closes it, unless NewMember fails
	Guard proof.Guard  // may be nil
	// Isolated says that the network is new and private, so no earlier cluster can exist on it. The
	// members then found at once, however few they are.
	Isolated bool
}

// NewMember restores a member. Wire the mesh's callbacks to the backend, then call Changed.
func NewMember(setup election.Setup, config MemberConfig) (*Backend, error) {
	host := &memberHost{network: alone(setup.Name), writes: make(chan *wire.Record, 1)}
	restored := node.MemberConfig{
		Config: nodeConfig(setup, config.Guard), ID: rand.Uint64()>>1 | 1, Stored: &wire.Record{},
		Peers: map[string]string{setup.Name: ""},
	}
	if disk := config.Store; disk != nil {
		restored.ID, restored.Stored, restored.Quarantine = disk.ID(), disk.Load(), disk.Quarantine()
	}
	var toMembers bypass
	if config.Mesh != nil {
		host.network, toMembers, restored.Peers = config.Mesh, config.Mesh, config.Peers
	}
	if config.Mesh == nil || config.Isolated {
		restored.Stored.MayFound = true
	} else {
		restored.Listen = membership.Listen
	}
	member, err := node.NewMember(setup.Clock(), restored, host)
	if err != nil {
		return nil, err
	}
	b := newBackend(setup, member, toMembers)
	ctx, cancel := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	workers.Go(func() { b.write(config.Store, host.writes) })
	if config.Store != nil {
		workers.Go(func() { b.watchDirectory(ctx, config.Store) })
	}
	b.changed = func() {
		if config.Mesh == nil {
			return
		}
		tellGuard(config.Guard, config.Mesh)
		var trouble string
		if err := config.Mesh.PortTrouble(); err != nil {
			trouble = err.Error()
		}
		b.drive(func(now clock.Time) { b.node.SetPortTrouble(now, trouble) })
	}
	b.release = func() error {
		cancel()
		close(host.writes)
		if workers.Wait(); config.Store == nil {
			return nil
		}
		return config.Store.Close()
	}
	return b, nil
}

// RoundTrips returns a member's round trips to the others that it reaches, by whatever path.
func RoundTrips(view *route.View) []*pb.RoundTrip { return node.RoundTrips(view) }

func (b *Backend) write(disk *store.Store, writes <-chan *wire.Record) {
	for record := range writes {
		var err error
		if disk != nil {
			err = disk.Append(record)
		}
		b.drive(func(now clock.Time) { b.node.Saved(now, err) })
	}
}

// watchDirectory notices a directory that has been deleted or damaged, which an idle member would
// otherwise find out only when it was needed.
func (b *Backend) watchDirectory(ctx context.Context, disk *store.Store) {
	var last string
	for clock.Sleep(ctx, time.Second) {
		var trouble string
		if err := disk.Check(); err != nil {
			trouble = err.Error()
		}
		if trouble != last {
			last = trouble
			b.drive(func(clock.Time) { b.node.SetDirectoryTrouble(trouble) })
		}
	}
}

// network is the part of the mesh that a member uses.
type network interface {
	Send(to string, payload []byte, reach route.Reach)
	Broadcast(payload []byte, reach route.Reach)
	SetPeers(addresses map[string]string)
	SetNote(note []byte)
	View() *route.View
}

type memberHost struct {
	network
	writes chan *wire.Record
}

// Save never blocks, since one write is under way at most.
func (h *memberHost) Save(record *wire.Record) { h.writes <- record }

func (h *memberHost) RoundTrips() []*pb.RoundTrip { return node.RoundTrips(h.View()) }

// soloNetwork is the network of a node that has no peers.
type soloNetwork struct{ view route.View }

func alone(name string) network {
	return &soloNetwork{route.View{Names: []string{name}, RTT: [][]time.Duration{{0}}, Notes: [][]byte{nil}, Reachable: []bool{true}}}
}

func (*soloNetwork) Send(string, []byte, route.Reach) {}
func (*soloNetwork) Broadcast([]byte, route.Reach)    {}
func (*soloNetwork) SetPeers(map[string]string)       {}
func (*soloNetwork) SetNote([]byte)                   {}
func (s *soloNetwork) View() *route.View              { return &s.view }
