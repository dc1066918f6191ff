package caucus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	"github.com/caucus/caucus/internal/inject"
)

// orderPeriod is how often an order is repeated until it has taken effect.
const orderPeriod = 20 * time.Millisecond

// local operates a cluster through a backend in this process that can carry out any order.
type local struct {
	backend  election.Backend
	describe func(name string) Status
	onClose  func()
}

// visit opens an engine's records for one call of a Client.
func visit(ctx context.Context, engine Engine, cluster string) (operator, error) {
	// A witness writes nothing of its own.
	node, err := Start(ctx, Config{Name: "operator", Cluster: cluster, Engine: engine, Witness: true})
	if err != nil {
		return nil, err
	}
	backend := node.backend
	backend.Follow(election.Everything, true)
	if err := awaitRecords(ctx, backend); err != nil {
		return nil, errors.Join(err, node.Close())
	}
	describe := func(name string) Status {
		status := describe(backend, name, surroundings{timing: node.timing})
		status.Cluster, status.Node = cluster, node.rivals.kind
		return status
	}
	// A visit has no session, so there is nothing that Close could fail to end.
	return local{backend, describe, func() { _ = node.Close() }}, nil
}

// awaitRecords waits until a backend has read the records, and knows which of their holders are alive.
func awaitRecords(ctx context.Context, backend election.Backend) error {
	for {
		var caughtUp bool
		waiting := "it is not yet known whether the holders are alive"
		backend.Inspect(func(s election.Snapshot) { caughtUp, waiting = s.CaughtUp, cmp.Or(s.Waiting, waiting) })
		if caughtUp {
			return nil
		}
		if !clock.Sleep(ctx, orderPeriod) {
			return fmt.Errorf("%s (%w)", waiting, context.Cause(ctx))
		}
	}
}

func (n *Node) operator(ctx context.Context) (operator, error) {
	if n.afterClose.Err() != nil {
		return nil, ErrClosed
	}
	if n.config.Engine != nil { // the node's own backend knows only the elections that it follows
		return visit(inject.With(ctx, inject.Parts{Clock: n.clock}), n.config.Engine, n.config.Cluster)
	}
	if n.endpoint == nil {
		return local{n.backend, n.ownStatus, func() {}}, nil
	}
	addresses := slices.Concat(n.config.Join, slices.Collect(maps.Values(n.config.Peers)))
	for _, address := range n.endpoint.Addresses() {
		addresses = append(addresses, address.String())
	}
	return newCaller(nil, addresses, n.endpoint.Call), nil
}

// checkRights keeps an election that may not be read from passing for one that does not exist.
func (l local) checkRights(name string) (err error) {
	if name != "" && name != DefaultElection {
		l.backend.Inspect(func(s election.Snapshot) { err = s.NamedDenied })
	}
	return err
}

func (l local) status(_ context.Context, name string) (Status, error) {
	if err := l.checkRights(name); err != nil {
		return Status{}, err
	}
	return l.describe(name), nil
}

func (l local) history(_ context.Context, name string) (History, error) {
	if err := l.checkRights(name); err != nil {
		return History{}, err
	}
	history, _ := historyOf(l.backend, name)
	return history, nil
}

func (l local) order(ctx context.Context, order election.Order) error {
	for {
		done, err := l.backend.Do(order)
		if done || err != nil && !errors.Is(err, election.ErrNotLeader) {
			return err
		}
		if !clock.Sleep(ctx, orderPeriod) {
			return unconfirmed(ctx, l.describe(order.Election))
		}
	}
}

func (l local) close() { l.onClose() }

func unconfirmed(ctx context.Context, status Status) error {
	return fmt.Errorf("the command was not confirmed, though it may yet take effect (%w); the status was: %s", context.Cause(ctx), status.Why)
}
