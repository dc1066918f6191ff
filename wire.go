package caucus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/caucus/caucus/internal/builtin"
	"github.com/caucus/caucus/internal/builtin/store"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/hosted"
	"github.com/caucus/caucus/internal/inject"
	"github.com/caucus/caucus/internal/mesh"
)

// endpoint is a member's or a client's end of the mesh.
type endpoint interface {
	Run()
	Close() error
	Addresses() []netip.AddrPort
	Troubles() map[string]error
	Call(ctx context.Context, address string, request []byte) ([]byte, error)
}

// wire builds the node's parts. The port comes before the disk, so that a start that is refused
// has changed nothing.
func (n *Node) wire(ctx context.Context, parts inject.Parts) (err error) {
	c := n.config
	setup := election.Setup{
		Cluster: c.Cluster, Name: c.Name, Advertise: c.Advertise, Profile: n.profile, Grace: c.Grace,
		RideOut: c.RideOut, StopTime: c.StopTime, MinLease: c.Lease, Listener: listener{n}, Clock: n.clock, Logger: n.logger,
	}
	kind := builtinKind
	switch {
	case c.Engine != nil:
		kind, err = n.openHosted(ctx, setup)
	case len(c.Join) > 0:
		err = n.openClient(setup)
	default:
		err = n.openMember(setup, parts)
	}
	if err != nil {
		return errors.Join(err, n.closeEndpoint())
	}
	n.rivals = newRivals(n, kind)
	n.backend.Inspect(func(s election.Snapshot) {
		n.timing = &pb.Timing{Lease: int64(s.Lease), RideOut: int64(s.RideOut), StopTime: int64(s.StopTime)}
	})
	n.offer(func(p *pb.Profile) { p.Timing = n.timing })
	n.poll(DefaultElection)
	if backend, ok := n.backend.(*builtin.Backend); ok {
		backend.Changed()
	}
	if n.endpoint != nil {
		n.endpoint.Run()
	}
	return nil
}

func (n *Node) openHosted(ctx context.Context, setup election.Setup) (kind string, err error) {
	if err := n.listen(mesh.Config{
		Introduce: func() []byte { return n.rivals.introduce(declareClients(n.config.Clients)) },
		Meet: func(name string, wrapped []byte) {
			if introduction, same := n.rivals.meet(name, wrapped); same && n.config.Peers[name] != "" {
				n.declared.meet(name, introduction)
			}
		},
	}); err != nil {
		return "", err
	}
	records, err := n.config.Engine.Open(n.config.Cluster) // this does not contact the server
	if err != nil {
		return "", err
	}
	kind = cmp.Or(records.Info().Kind, "custom")
	records.Close()
	n.backend, err = hosted.Open(ctx, n.config.Engine, setup)
	return kind, err
}

func (n *Node) openMember(setup election.Setup, parts inject.Parts) error {
	var backend *builtin.Backend // set before the mesh runs
	err := n.listen(mesh.Config{
		Receive:   func(from string, payload []byte) { backend.Receive(from, payload) },
		Changed:   func() { backend.Changed() },
		Crashed:   func(value [32]byte) { backend.Crashed(value) },
		Introduce: func() []byte { return n.rivals.introduce(backend.Introduce()) },
		Meet:      func(name string, introduction []byte) { n.meet(backend, name, introduction) },
	})
	if err != nil {
		return err
	}
	config := builtin.MemberConfig{Peers: n.config.Peers, Mesh: n.mesh, Guard: n.guard, Isolated: parts.Isolated}
	if n.config.DataDir != "" && !parts.NoDisk {
		if config.Store, err = n.config.openStore(); err != nil {
			return err
		}
	}
	if backend, err = builtin.NewMember(setup, config); err != nil {
		if config.Store != nil {
			err = errors.Join(fmt.Errorf("data directory %s: %w", n.config.DataDir, err), config.Store.Close())
		}
		return err
	}
	n.backend, n.hasTable = backend, true
	return nil
}

func (c Config) openStore() (*store.Store, error) {
	if c.Solo {
		// Hosts that took their solo directories into a cluster would each go on leading alone.
		return store.Open(c.DataDir, c.Cluster+" (solo)", c.Name)
	}
	return store.Open(c.DataDir, c.Cluster, c.Name)
}

func (n *Node) openClient(setup election.Setup) error {
	var backend *builtin.Backend // set before the mesh runs
	c := n.config
	client, err := mesh.Join(mesh.ClientConfig{
		Cluster: c.Cluster, Secrets: c.Secrets, Join: c.Join, Conn: c.Conn, Clock: n.clock, Logger: n.logger,
		Receive:   func(from string, payload []byte) { backend.Receive(from, payload) },
		Changed:   func() { backend.Changed() },
		Urgent:    func() bool { return backend.Acting() },
		Introduce: func() []byte { return n.rivals.introduce(backend.Introduce()) },
		Meet:      func(name string, introduction []byte) { n.meet(backend, name, introduction) },
	})
	if err != nil {
		return err
	}
	backend = builtin.NewClient(setup, builtin.ClientConfig{Mesh: client, Guard: n.guard})
	n.backend, n.endpoint = backend, client
	return nil
}

func (n *Node) meet(backend *builtin.Backend, name string, wrapped []byte) {
	if introduction, same := n.rivals.meet(name, wrapped); same {
		backend.Meet(name, introduction)
	}
}

// listen binds the port of a node that has peers. Config holds the backend's callbacks.
func (n *Node) listen(config mesh.Config) (err error) {
	c := n.config
	if len(c.Peers) == 0 {
		if c.Conn != nil {
			return c.Conn.Close()
		}
		return nil
	}
	config.Cluster, config.Name, config.Peers, config.Secrets = c.Cluster, c.Name, c.Peers, c.Secrets
	config.Listen, config.Conn, config.Clock, config.Logger, config.Serve = c.Listen, c.Conn, n.clock, n.logger, n.serveCall
	if n.mesh, err = mesh.Listen(config); err == nil {
		n.endpoint = n.mesh
	}
	return err
}

func (n *Node) closeEndpoint() error {
	if n.guard != nil {
		defer n.guard.SetMembers(nil)
	}
	if n.endpoint == nil {
		return nil
	}
	return n.endpoint.Close()
}
