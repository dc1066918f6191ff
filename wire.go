package caucus

import (
	"context"
	"errors"
	"fmt"

	"github.com/caucus/caucus/internal/embedded"
	"github.com/caucus/caucus/internal/embedded/store"
	"github.com/caucus/caucus/internal/hosted"
	"github.com/caucus/caucus/internal/mesh"
	"github.com/caucus/caucus/internal/tenure"
)

// wire builds the node's parts. The port comes before the disk, so that a start that is refused
// has changed nothing.
func (n *Node) wire(ctx context.Context) (err error) {
	c := n.config
	setup := tenure.Setup{
		Cluster: c.Cluster, Name: c.Name, Peers: map[string]string{c.Name: ""}, Network: tenure.Alone(c.Name),
		Lease: c.Lease, Grace: c.Grace, Profile: n.profile, Clock: c.clock, Logger: c.Logger, Publish: n.publish,
	}
	if len(c.Peers) > 0 {
		if n.mesh, err = n.listen(); err != nil {
			return err
		}
		setup.Peers, setup.Network = c.Peers, n.mesh
	}
	if c.Engine != nil {
		n.keeper, err = hosted.Open(ctx, c.Engine.(hosted.Engine), setup)
	} else {
		n.keeper, err = n.openEmbedded(setup)
	}
	if err != nil {
		return errors.Join(err, n.closeMesh())
	}
	n.keeper.Observe()
	if n.mesh != nil {
		n.mesh.Run()
	}
	return nil
}

func (n *Node) listen() (*mesh.Mesh, error) {
	c := n.config
	return mesh.Listen(mesh.Config{
		Cluster: c.Cluster, Name: c.Name, Listen: c.Listen, Peers: c.Peers, Secrets: c.Secrets, Conn: c.Conn,
		Clock: c.clock, Logger: c.Logger,
		Receive: func(from string, payload []byte) { n.keeper.Receive(from, payload) },
		Changed: func() { n.keeper.Observe() },
		Serve:   n.answerClient,
	})
}

func (n *Node) openEmbedded(setup tenure.Setup) (tenure.Keeper, error) {
	disk, err := n.config.openDisk()
	if err != nil {
		return nil, err
	}
	keeper, err := embedded.New(setup, disk)
	if err != nil {
		err = fmt.Errorf("data directory %s: %w; move it away, and the node will rejoin as a new member", n.config.DataDir, err)
		return nil, errors.Join(err, disk.Close())
	}
	return keeper, nil
}

func (c Config) openDisk() (embedded.Disk, error) {
	switch {
	case c.disk != nil:
		return c.disk, nil
	case c.DataDir == "":
		return embedded.NoDisk{}, nil
	case c.Solo:
		// Hosts that took their solo directories into a cluster would each go on leading alone.
		return store.Open(c.DataDir, c.Cluster+" (solo)", c.Name)
	}
	return store.Open(c.DataDir, c.Cluster, c.Name)
}

func (n *Node) closeMesh() error {
	if n.mesh == nil {
		return nil
	}
	return n.mesh.Close()
}

func (n *Node) troubles() map[string]error {
	if n.mesh == nil {
		return nil
	}
	return n.mesh.Troubles()
}
