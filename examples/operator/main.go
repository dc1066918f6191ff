// Command operator is a controller-runtime operator whose controllers run only while it leads.
// Its cache, probes and metrics run on every replica, so a successor starts warm, and a replica
// that loses the lead stays up.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/kube"
)

// leaseName is the Lease that deploy.yaml grants the rights to.
const leaseName = "stamp-operator"

type settings struct{ name, namespace, probes, metrics string }

func main() {
	var s settings
	flag.StringVar(&s.name, "name", "", "this replica's name")
	flag.StringVar(&s.namespace, "namespace", "default", "where the Lease and the ConfigMaps are")
	flag.StringVar(&s.probes, "probes", "0", "the address of /healthz, or 0 for none")
	flag.StringVar(&s.metrics, "metrics", "0", "the address of /metrics, or 0 for none")
	flag.Parse()
	log.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(signals.SetupSignalHandler(), s); err != nil {
		slog.Error("the operator failed", "cause", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings) error {
	restConfig, err := config.GetConfig()
	if err != nil {
		return err
	}
	// The manager's own leader election stays off.
	mgr, err := manager.New(restConfig, manager.Options{
		HealthProbeBindAddress: s.probes,
		Metrics:                metrics.Options{BindAddress: s.metrics},
		Cache: cache.Options{
			DefaultNamespaces:    map[string]cache.Config{s.namespace: {}},
			DefaultLabelSelector: labels.SelectorFromSet(labels.Set{stampLabel: "true"}),
		},
	})
	if err != nil {
		return err
	}
	// Asking for the informer now makes the manager fill it on every replica, before it stands.
	configMaps, err := mgr.GetCache().GetInformer(ctx, &corev1.ConfigMap{})
	if err != nil {
		return err
	}

	node, err := caucus.Start(ctx, caucus.Config{
		Name: s.name, Cluster: leaseName, Engine: kube.New(restConfig, s.namespace), Logger: slog.Default(),
	})
	if err != nil {
		return err
	}
	defer node.Close()

	lead := manager.RunnableFunc(func(ctx context.Context) error {
		return node.Lead(ctx, func(ctx context.Context, term *caucus.Term) error {
			return runController(ctx, configMaps, stamper{mgr.GetClient(), node.Name(), term})
		})
	})
	if err := errors.Join(mgr.Add(lead), mgr.AddHealthzCheck("ping", healthz.Ping)); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
