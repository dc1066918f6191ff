package caucus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	"github.com/caucus/caucus/internal/mesh"
)

// Client inspects and commands a running cluster from outside, and takes no part in it. It needs
// Secrets with Join or Peers, or else an Engine. Its commands wait for a majority, and for their own
// effect, for as long as their context allows. Repeating one is harmless.
type Client struct {
	Peers   map[string]string // name to host:port; one that is up is enough
	Join    []string          // the same without names
	Secrets []string
	Engine  Engine // used when there is no address to call
	Cluster string // the default is "caucus"

	// Election is the one that Status, History, Transfer and Unpin are about. If it is empty, History
	// is about all, and the others are about the default election.
	Election string

	node *Node // set by Node.Client
}

// Client returns a client that reaches the cluster as this node does, for as long as the node runs.
func (n *Node) Client() Client { return Client{node: n, Cluster: n.config.Cluster} }

// operator is one way to reach a cluster, for the length of one call of a Client.
type operator interface {
	// status and history take an empty name as Client.Election does.
	status(ctx context.Context, name string) (Status, error)
	history(ctx context.Context, name string) (History, error)
	// order returns once the order is done or refused.
	order(context.Context, election.Order) error
	close()
}

func (c Client) open(ctx context.Context) (operator, error) {
	if err := c.check(); err != nil {
		return nil, mesh.BadConfig(err)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	cluster := cmp.Or(c.Cluster, mesh.DefaultCluster)
	switch {
	case c.node != nil:
		return c.node.operator(ctx)
	case len(c.Peers) > 0 || len(c.Join) > 0:
		return newCaller(c.Peers, c.Join, func(ctx context.Context, address string, request []byte) ([]byte, error) {
			return mesh.Call(ctx, cluster, c.Secrets, address, request)
		}), nil
	}
	return visit(ctx, c.Engine, cluster)
}

func (c Client) check() error {
	switch {
	case c.node == nil && len(c.Peers) == 0 && len(c.Join) == 0 && c.Engine == nil:
		return errors.New("no peers are listed; name at least one member, an address to join or an engine")
	case len(c.Join) > 0:
		if err := mesh.CheckJoin(c.Join); err != nil {
			return err
		}
	}
	return CheckElection(cmp.Or(c.Election, DefaultElection), 1)
}

// Status returns the freshest account that any of the members gives.
func (c Client) Status(ctx context.Context) (Status, error) {
	cluster, err := c.open(ctx)
	if err != nil {
		return Status{}, err
	}
	defer cluster.close()
	return cluster.status(ctx, c.Election)
}

// History returns the latest terms, with why each began.
func (c Client) History(ctx context.Context) (History, error) {
	cluster, err := c.open(ctx)
	if err != nil {
		return History{}, err
	}
	defer cluster.close()
	return cluster.history(ctx, c.Election)
}

// Transfer moves the lead, or every shard, to the named node. It stays there until [Client.Unpin] or
// until that node fails.
func (c Client) Transfer(ctx context.Context, name string) error {
	return c.pin(ctx, election.Pin, election.AllShards, name)
}

// TransferShard is Transfer for one shard.
func (c Client) TransferShard(ctx context.Context, shard int, name string) error {
	if err := checkShard(shard); err != nil {
		return err
	}
	return c.pin(ctx, election.Pin, shard, name)
}

// Unpin undoes every transfer in the election, so that placement chooses again.
func (c Client) Unpin(ctx context.Context) error {
	return c.pin(ctx, election.Unpin, election.AllShards, "")
}

// UnpinShard undoes TransferShard.
func (c Client) UnpinShard(ctx context.Context, shard int) error {
	if err := checkShard(shard); err != nil {
		return err
	}
	return c.pin(ctx, election.Unpin, shard, "")
}

func checkShard(shard int) error {
	if shard < 0 || shard >= election.MaxShards {
		return mesh.BadConfig(fmt.Errorf("there is no shard %d; they are numbered from 0, and an election has at most %d", shard, election.MaxShards))
	}
	return nil
}

func (c Client) pin(ctx context.Context, verb election.Verb, shard int, node string) error {
	return c.order(ctx, election.Order{Verb: verb, Node: node, Election: cmp.Or(c.Election, DefaultElection), Shard: shard})
}

// Drain moves all terms away from the named node, each with its full grace, and returns once the node
// holds none. They stay away, through restarts, until [Client.Undrain]. A drained member still votes.
func (c Client) Drain(ctx context.Context, name string) error {
	return c.order(ctx, election.Order{Verb: election.Drain, Node: name})
}

// Undrain lets the named node lead again.
func (c Client) Undrain(ctx context.Context, name string) error {
	return c.order(ctx, election.Order{Verb: election.Undrain, Node: name})
}

// DeleteElection forgets an election that has no candidates, with its checkpoints and pins. It allows
// two seconds for candidates that have just stopped to be gone.
func (c Client) DeleteElection(ctx context.Context, name string) error {
	if err := CheckElection(name, 1); err != nil {
		return err
	}
	// Lead returns once its work has stopped, and does not wait for the cluster to hear of that.
	const patience, pause = 2 * time.Second, 250 * time.Millisecond
	for began := time.Now(); ; {
		err := c.order(ctx, election.Order{Verb: election.Delete, Election: name})
		if err == nil || errors.Is(err, ErrConfig) || time.Since(began) >= patience || !clock.Sleep(ctx, pause) {
			return err
		}
	}
}

// AddMember admits a member, or changes its stored address. A new member gets its vote once it
// has been started and has caught up.
func (c Client) AddMember(ctx context.Context, name, address string) error {
	if err := mesh.CheckPeers(map[string]string{name: address}); err != nil {
		return mesh.BadConfig(err)
	}
	return c.order(ctx, election.Order{Verb: election.AddMember, Node: name, Address: address})
}

// RemoveMember removes a member, unless the live ones would then be no majority.
func (c Client) RemoveMember(ctx context.Context, name string) error {
	return c.order(ctx, election.Order{Verb: election.RemoveMember, Node: name})
}

func (c Client) order(ctx context.Context, order election.Order) error {
	if order.Verb != election.Unpin && order.Verb != election.Delete {
		if err := mesh.CheckName(order.Node); err != nil {
			return mesh.BadConfig(fmt.Errorf("the node's %w", err))
		}
	}
	cluster, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer cluster.close()
	return cluster.order(ctx, order)
}
