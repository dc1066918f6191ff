// Command operator is a controller-runtime operator in kubebuilder's layout, which Caucus elects.
// It stamps ServiceAccounts on the leader alone, and ConfigMaps on every replica, in shards.
package main

import (
	"errors"
	"flag"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/caucus/caucus/kube/operator"
)

// shardCount is the same on every replica, and several times their number, so that the shares are even.
const shardCount = 16

type settings struct {
	name, namespace, probes, metrics string
	elect                            bool
}

func main() {
	var s settings
	flag.StringVar(&s.name, "name", "", "this replica's name")
	flag.StringVar(&s.namespace, "namespace", "default", "where the Leases and the objects are")
	flag.StringVar(&s.probes, "health-probe-bind-address", "0", "the address of /healthz, or 0 for none")
	flag.StringVar(&s.metrics, "metrics-bind-address", "0", "the address of /metrics, or 0 for none")
	flag.BoolVar(&s.elect, "leader-elect", true, "share the work with other replicas")
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(s); err != nil {
		slog.Error("the operator failed", "cause", err)
		os.Exit(1)
	}
}

func run(s settings) error {
	// This call is all that differs from an operator that uses client-go's election.
	mgr, err := operator.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		LeaderElection:          s.elect,
		LeaderElectionID:        "stamp-operator",
		LeaderElectionNamespace: s.namespace,
		HealthProbeBindAddress:  s.probes,
		Metrics:                 metricsserver.Options{BindAddress: s.metrics},
		Cache: cache.Options{
			DefaultNamespaces:    map[string]cache.Config{s.namespace: {}},
			DefaultLabelSelector: labels.SelectorFromSet(labels.Set{stampLabel: "true"}),
		},
	})
	if err != nil {
		return err
	}
	mgr.Config.Name = s.name // the default, the host's name, would do in a pod

	shards, err := operator.NewShards(mgr, "configmaps", shardCount, &corev1.ConfigMapList{})
	if err != nil {
		return err
	}
	stamp := stamper{mgr.GetClient(), s.name}
	if err := errors.Join(
		(&ServiceAccountReconciler{stamp}).SetupWithManager(mgr),
		(&ConfigMapReconciler{stamp, shards}).SetupWithManager(mgr),
		mgr.AddHealthzCheck("healthz", healthz.Ping),
	); err != nil {
		return err
	}
	return mgr.Start(ctrl.SetupSignalHandler())
}
