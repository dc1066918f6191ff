// Package operator runs a controller-runtime operator on Caucus. In kubebuilder's main.go, replace
//
//	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
//
// with
//
//	mgr, err := operator.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
//
// Controllers, flags and roles stay as they are, and replicas of both kinds can share the Lease
// during the rollout.
package operator

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/kube/internal/oneterm"
)

// ErrLost is in the error of [Manager.Start] when the replica has lost the lead.
var ErrLost = oneterm.ErrLost

// Token returns the fencing token under which a reconciler or another runnable was called, given its
// context. It returns 0 if there is none, as when leader election is off.
func Token(ctx context.Context) uint64 { return oneterm.Token(ctx) }

// Term is like [Token], and returns the whole term, or nil.
func Term(ctx context.Context) *caucus.Term { return oneterm.Term(ctx) }

// Manager is controller-runtime's manager, with Caucus in place of client-go's leader election.
type Manager struct {
	manager.Manager

	// Config is what the node starts with. It may be changed until Start, for instance to set a Priority.
	Config caucus.Config

	elects  bool
	lock    resourcelock.LeaseLock
	node    atomic.Pointer[caucus.Node]
	elected chan struct{}
	leading gate
}

// NewManager is like [manager.New]. If options.LeaderElection is set, the Lease that the options name
// is kept by Caucus. A term rides out an outage of RenewDeadline less RetryPeriod, and the lease
// follows from that, so LeaseDuration is not used. The Lease is always released, once every runnable
// that needs the lead has returned.
func NewManager(config *rest.Config, options manager.Options) (*Manager, error) {
	m := &Manager{elects: options.LeaderElection, elected: make(chan struct{})}
	var err error
	if m.elects {
		if m.Config, m.lock, err = translate(config, options); err != nil {
			return nil, err
		}
	}
	options.LeaderElection = false
	if m.Manager, err = manager.New(config, options); err != nil {
		return nil, err
	}
	m.Config.Logger = slog.New(logr.ToSlogHandler(m.GetLogger().WithName("caucus")))
	return m, nil
}

// Node returns the node, for its status or for further elections. It is nil until Start has made it,
// which is before any runnable starts, and stays nil if leader election is off.
func (m *Manager) Node() *caucus.Node { return m.node.Load() }

// Elected implements [manager.Manager].
func (m *Manager) Elected() <-chan struct{} {
	if !m.elects {
		return m.Manager.Elected()
	}
	return m.elected
}

// Add implements [manager.Manager].
func (m *Manager) Add(runnable manager.Runnable) error {
	if m.elects && needsLead(runnable) {
		runnable = gated{runnable, m}
	}
	return m.Manager.Add(runnable)
}

// needsLead follows controller-runtime, for which a runnable needs the lead unless it says otherwise
// or is a cache.
func needsLead(runnable manager.Runnable) bool {
	_, isCache := runnable.(interface{ GetCache() cache.Cache })
	chooser, chooses := runnable.(manager.LeaderElectionRunnable)
	return !isCache && (!chooses || chooser.NeedLeaderElection())
}

// gated is a runnable that waits for the lead, and runs under the term's context.
type gated struct {
	runnable manager.Runnable
	manager  *Manager
}

func (g gated) Start(ctx context.Context) error {
	select {
	case <-g.manager.elected:
	case <-ctx.Done():
		return nil
	}
	termCtx, leave := g.manager.leading.enter()
	if termCtx == nil {
		return nil
	}
	defer leave()
	return g.runnable.Start(termCtx)
}

// Warmup lets a controller fill its queue on a follower, if it was set up to.
func (g gated) Warmup(ctx context.Context) error {
	if warmer, ok := g.runnable.(interface{ Warmup(context.Context) error }); ok {
		return warmer.Warmup(ctx)
	}
	return nil
}

// Start implements [manager.Manager]. A controller cannot be started twice, so as with client-go, Start
// returns an error when the lead is lost, and the program must then exit. It returns before the lease
// runs out, even if a reconciler is still running.
func (m *Manager) Start(ctx context.Context) error {
	if !m.elects {
		return m.Manager.Start(ctx)
	}
	if m.Node() != nil {
		return errors.New("the manager has already been started")
	}
	node, err := caucus.Start(ctx, m.Config)
	if err != nil {
		return err
	}
	m.node.Store(node)
	defer func() { go node.Close() }() // which would wait for a runnable that does not stop

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// The first to end decides: a failed election does so before the runnable that holds it returns.
	ended := make(chan error, 2)
	err = m.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
		election := oneterm.Election{Node: node, Lock: m.lock, Release: true, Work: func(ctx context.Context) { m.lead(ctx, stop) }}
		if err := election.Run(ctx); err != nil {
			ended <- err
		}
		return nil
	}))
	if err != nil {
		return err
	}
	leaderGauge(m.Config.Cluster).Set(0)
	go func() { ended <- m.Manager.Start(ctx) }()
	return <-ended
}

// lead lets the gated runnables run, and returns once the term is over and they have all returned.
func (m *Manager) lead(ctx context.Context, stopManager func()) {
	gauge := leaderGauge(m.Config.Cluster)
	gauge.Set(1)
	defer gauge.Set(0)
	m.leading.open(ctx)
	close(m.elected)
	<-ctx.Done()
	stopManager() // a controller that has warmed up stops only with the manager
	m.leading.drain()
}
