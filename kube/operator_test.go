package kube_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/caucus/caucus/internal/testkit/testserver"
	"github.com/caucus/caucus/kube/operator"
)

func init() { log.SetLogger(logr.Discard()) }

// options are those of an operator that sees the ConfigMaps labelled with the name of its Lease.
func options(lease string) manager.Options {
	return manager.Options{
		LeaderElection: true, LeaderElectionID: lease, LeaderElectionNamespace: "default",
		LeaseDuration: new(leaseDuration), RenewDeadline: new(renewDeadline), RetryPeriod: new(retryPeriod),
		Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
		Cache: cache.Options{DefaultLabelSelector: labels.SelectorFromSet(labels.Set{"test": lease})},
	}
}

func (s apiServer) createObjects(t *testing.T, lease string, count int) {
	for i := range count {
		s.Create(t, "/api/v1/namespaces/default/configmaps", fmt.Sprintf("{metadata: {name: %s-%d, labels: {test: %[1]s}}}", lease, i))
	}
}

func (s apiServer) newManager(t *testing.T, address, name string, options manager.Options) *operator.Manager {
	m, err := operator.NewManager(s.config(address, testserver.Admin), options)
	must(t, err)
	m.Config.Name = name
	return m
}

// everywhere is a runnable that needs no lead.
type everywhere struct{ manager.RunnableFunc }

func (everywhere) NeedLeaderElection() bool { return false }

// runOperator sets up a controller as kubebuilder's SetupWithManager does.
func runOperator(t *testing.T, j *journal, m manager.Manager, name string, work func(context.Context)) (stop func()) {
	must(t, builder.ControllerManagedBy(m).For(&corev1.ConfigMap{}).Complete(
		reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			j.add(name, "reconciles", operator.Token(ctx) > 0)
			work(ctx)
			j.add(name, "returned")
			return reconcile.Result{}, nil
		})))
	must(t, m.Add(everywhere{func(context.Context) error {
		j.add(name, "is up")
		return nil
	}}))
	return background(t, func(ctx context.Context) {
		err := m.Start(ctx)
		j.add(name, "ended", errors.Is(err, operator.ErrLost), err)
	})
}

func leaderGauge(t *testing.T, lease string) float64 {
	families, err := metrics.Registry.Gather()
	must(t, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "leader_election_master_status" && metric.GetLabel()[0].GetValue() == lease {
				return metric.GetGauge().GetValue()
			}
		}
	}
	return -1
}

func (s apiServer) testOperatorRollout(t *testing.T) {
	var j journal
	const lease = "80807133.tutorial.kubebuilder.io"
	s.createObjects(t, lease, 1)
	old, err := manager.New(s.config(s.Address, testserver.Admin), options(lease))
	must(t, err)
	stopOld := runOperator(t, &j, old, "old", slowToStop)
	j.await(t, "old reconciles false")
	a := s.newManager(t, s.Address, "a", options(lease))
	stopA := runOperator(t, &j, a, "a", slowToStop)
	j.await(t, "a is up")
	select {
	case <-a.Elected():
		t.Error("a follower is elected")
	default:
	}
	stopOld()
	j.await(t, "old returned", "a reconciles true")
	<-a.Elected()
	if value := leaderGauge(t, lease); value != 1 {
		t.Errorf("the leader's gauge is %v", value)
	}

	warm := options(lease)
	warm.Controller.EnableWarmup = new(true)
	stopB := runOperator(t, &j, s.newManager(t, s.Address, "b", warm), "b", slowToStop)
	j.await(t, "b is up")
	stopA()
	j.await(t, "a returned", "b reconciles true")
	j.await(t, "a ended false <nil>")
	stopB()
	j.await(t, "b returned", "b ended false <nil>")
	s.awaitEvent(t, lease, `^a_\w+ became leader$`)
	s.awaitEvent(t, lease, `^a_\w+ stopped leading$`)
}

func (s apiServer) testOperatorThatIsStuck(t *testing.T) {
	var j journal
	s.createObjects(t, "stuck", 1)
	proxy := testserver.NewProxy(t, s.Address)
	runOperator(t, &j, s.newManager(t, proxy.Address, "a", options("stuck")), "a", func(context.Context) { <-t.Context().Done() })
	j.await(t, "a reconciles true")
	runOperator(t, &j, s.newManager(t, s.Address, "b", options("stuck")), "b", slowToStop)
	j.await(t, "b is up")
	proxy.Cut()
	j.await(t, "a ended true leader election lost.*", "b reconciles true")
}

func (s apiServer) testOperatorWithoutElection(t *testing.T) {
	var j journal
	s.createObjects(t, "alone", 1)
	alone := options("alone")
	alone.LeaderElection = false
	runOperator(t, &j, s.newManager(t, s.Address, "a", alone), "a", slowToStop)
	j.await(t, "a reconciles false")
}

// Each reconciliation lasts as long as its shard's term, so any overlap of two terms shows.
func (s apiServer) testShardedOperator(t *testing.T) {
	const objects, shards = 24, 4
	s.createObjects(t, "sharded", objects)
	var mu sync.Mutex
	owners, tokens := map[string]string{}, map[string]uint64{}
	start := func(name string) (stop func()) {
		m := s.newManager(t, s.Address, name, options("sharded"))
		sharded, err := operator.NewShards(m, "maps", shards, &corev1.ConfigMapList{})
		must(t, err)
		must(t, builder.ControllerManagedBy(m).For(&corev1.ConfigMap{}).WatchesRawSource(sharded).
			WithOptions(controller.Options{NeedLeaderElection: new(false), MaxConcurrentReconciles: objects}).
			Complete(sharded.Reconciler(reconcile.Func(func(ctx context.Context, r reconcile.Request) (reconcile.Result, error) {
				mu.Lock()
				term := operator.Term(ctx)
				if owners[r.Name] != "" || term.Token() <= tokens[r.Name] || term.Shard() != sharded.Of(r.NamespacedName) {
					t.Errorf("%s got %s under shard %d with token %d, after %q with %d", name, r.Name, term.Shard(), term.Token(), owners[r.Name], tokens[r.Name])
				}
				owners[r.Name], tokens[r.Name] = name, term.Token()
				mu.Unlock()
				slowToStop(ctx)
				mu.Lock()
				defer mu.Unlock()
				delete(owners, r.Name)
				return reconcile.Result{}, nil
			}))))
		return background(t, func(ctx context.Context) {
			if err := m.Start(ctx); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
	await := func(replicas ...string) {
		eventually(t, "the objects are with "+strings.Join(replicas, " and "), func() bool {
			mu.Lock()
			defer mu.Unlock()
			held := map[string]int{}
			for _, owner := range owners {
				held[owner]++
			}
			return len(owners) == objects && len(held) == len(replicas) && held[replicas[0]] > 0
		})
	}
	stopA := start("a")
	await("a")
	start("b")
	await("a", "b")
	time.Sleep(time.Second)
	stopA()
	await("b")
}
