package operator

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/kube/internal/oneterm"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Shards spreads the objects of one controller over all replicas. An object belongs to one shard, by
// a hash of its namespace and name, and is reconciled only by that shard's owner.
//
//	shards, err := operator.NewShards(mgr, "widgets", 64, &v1.WidgetList{})
//	...
//	ctrl.NewControllerManagedBy(mgr).For(&v1.Widget{}).
//		WithOptions(controller.Options{NeedLeaderElection: new(false)}).
//		WatchesRawSource(shards).
//		Complete(shards.Reconciler(r))
//
// Shards move between running replicas, and none has to exit. If leader election is off, the one
// replica reconciles everything.
type Shards struct {
	manager *Manager
	name    string
	list    client.ObjectList

	gates   []gate
	fresh   []atomic.Bool // gained, and its objects not yet queued
	gained  chan struct{}
	queue   chan queue
	started atomic.Bool
}

// NewShards adds a sharded election to the manager. Every replica must give the same name and count.
// List is an empty list of the kind that the controller is for.
func NewShards(m *Manager, name string, count int, list client.ObjectList) (*Shards, error) {
	if err := caucus.CheckElection(name, count); err != nil {
		return nil, err
	}
	if name == caucus.DefaultElection {
		return nil, fmt.Errorf("the election %q is the manager's own; give the shards another name", name)
	}
	s := &Shards{
		manager: m, name: name, list: list, gates: make([]gate, count), fresh: make([]atomic.Bool, count),
		gained: make(chan struct{}, 1), queue: make(chan queue, 1),
	}
	if !m.elects {
		return s, nil
	}
	return s, m.Add(candidate{s})
}

// Of returns the shard to which an object belongs. The function will never change, since two replicas
// that disagreed on it would reconcile one object at once.
func (s *Shards) Of(key client.ObjectKey) int {
	sum := sha256.Sum256([]byte(key.Namespace + "/" + key.Name))
	return int(binary.BigEndian.Uint64(sum[:]) % uint64(len(s.gates)))
}

func (s *Shards) String() string { return "the shards of " + s.name }

// Start makes Shards a source for its controller, which queues a shard's objects when the replica
// gains it. The replica stands for shards only once the controller has started.
func (s *Shards) Start(_ context.Context, q workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	if s.started.Swap(true) {
		return fmt.Errorf("%v already serve a controller; make other Shards for this one", s)
	}
	s.queue <- q
	return nil
}

// Reconciler returns a reconciler that calls r for the objects of the shards that this replica owns,
// and skips the rest. The context has the shard's [Token], and ends when the shard must be given up.
// A shard is not released while a call for it is running.
func (s *Shards) Reconciler(r reconcile.Reconciler) reconcile.Reconciler {
	if !s.manager.elects {
		return r
	}
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		if !s.started.Load() {
			return reconcile.Result{}, fmt.Errorf("%v have no controller; pass them to WatchesRawSource", s)
		}
		termCtx, leave := s.gates[s.Of(request.NamespacedName)].enter()
		if termCtx == nil {
			return reconcile.Result{}, nil
		}
		defer leave()
		ctx, cancel := context.WithCancelCause(oneterm.WithTerm(ctx, Term(termCtx)))
		defer cancel(nil)
		within := shardContext{ctx, cancel, termCtx}
		defer context.AfterFunc(termCtx, within.follow)()
		return r.Reconcile(within, request)
	})
}

// shardContext is the context of a reconciliation that also ends with the shard's term.
type shardContext struct {
	context.Context
	cancel context.CancelCauseFunc
	term   context.Context
}

func (c shardContext) follow() {
	if c.term.Err() != nil {
		c.cancel(context.Cause(c.term))
	}
}

// Err asks the term's context, which reads the clock, and so is right even in a very busy program.
func (c shardContext) Err() error {
	c.follow()
	return c.Context.Err()
}

// candidate is the runnable that stands for the shards on every replica.
type candidate struct{ *Shards }

func (candidate) NeedLeaderElection() bool { return false }

func (c candidate) Start(ctx context.Context) error {
	var q queue
	select {
	case q = <-c.queue:
	case <-ctx.Done():
		return nil
	}
	standing, withdraw := context.WithCancelCause(ctx)
	defer withdraw(nil)
	go func() { withdraw(c.queueGained(standing, q)) }()
	err := c.manager.Node().Shards(c.name, len(c.gates)).Lead(standing, c.own)
	switch {
	case ctx.Err() != nil:
		return nil
	case errors.Is(err, context.Canceled):
		err = context.Cause(standing)
	}
	return fmt.Errorf("%v: %w", c.Shards, err)
}

func (s *Shards) own(ctx context.Context, term *caucus.Term) error {
	g := &s.gates[term.Shard()]
	g.open(oneterm.WithTerm(ctx, term))
	defer g.drain()
	s.fresh[term.Shard()].Store(true)
	select {
	case s.gained <- struct{}{}:
	default:
	}
	<-ctx.Done()
	return nil
}

// queueGained queues the objects of each shard that is gained. One pass over the cache serves all the
// shards that have come since the last.
func (s *Shards) queueGained(ctx context.Context, q queue) error {
	fresh := make([]bool, len(s.fresh))
	for {
		select {
		case <-s.gained:
		case <-ctx.Done():
			return nil
		}
		for shard := range fresh {
			fresh[shard] = s.fresh[shard].Swap(false)
		}
		list := s.list.DeepCopyObject().(client.ObjectList)
		if err := s.manager.GetCache().List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
		err := meta.EachListItem(list, func(object runtime.Object) error {
			if key := client.ObjectKeyFromObject(object.(client.Object)); fresh[s.Of(key)] {
				q.Add(reconcile.Request{NamespacedName: key})
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
}
