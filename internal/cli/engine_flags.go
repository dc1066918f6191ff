package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/etcd"
	"github.com/caucus/caucus/kube"
)

const (
	raftEngine     = "raft"
	etcdEngine     = "etcd"
	kubeEngine     = "kube"
	postgresEngine = "postgres"
)

// engineFlags say where the lease lives.
type engineFlags struct {
	kind                           string
	etcd                           etcdFlags
	namespace, kubeconfig, context string
	dsn                            string

	names []string // of all these flags
}

func (f *engineFlags) register(flags *pflag.FlagSet) {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	own.SortFlags = false
	own.StringVar(&f.kind, "engine", raftEngine, "the `KIND` of place where the lease lives: raft (in the members), etcd, kube or postgres")
	f.etcd.register(own)
	own.StringVar(&f.namespace, "namespace", "", "the Kubernetes `NAMESPACE` of the Lease (default: the context's, or the pod's)")
	own.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `FILE` (default: as for kubectl, or the pod's credentials)")
	own.StringVar(&f.context, "context", "", "the kubeconfig's `CONTEXT` (default: the current one)")
	own.StringVar(&f.dsn, "dsn", "", "PostgreSQL's connection `URL`; CAUCUS_DSN keeps its password out of the process list")
	own.VisitAll(func(flag *pflag.Flag) { f.names = append(f.names, flag.Name) })
	flags.AddFlagSet(own)
}

// hosted reports whether the lease lives on a server.
func (f *engineFlags) hosted() bool { return f.kind != raftEngine }

// check refuses flags that would be ignored.
func (f *engineFlags) check() error {
	switch {
	case !slices.Contains([]string{raftEngine, etcdEngine, kubeEngine, postgresEngine}, f.kind):
		return usageErrorf("--engine %q is unknown; choose raft, etcd, kube or postgres", f.kind)
	case f.kind != etcdEngine && (len(f.etcd.endpoints) > 0 || f.etcd.tls != clientv3.SecureConfig{} || f.etcd.auth.Username != ""):
		return usageErrorf("--endpoints, the certificates and --user are for etcd; add --engine etcd, or drop them")
	case f.kind != etcdEngine && f.kind != postgresEngine && f.etcd.auth.Password != "":
		return usageErrorf("--password is for etcd or PostgreSQL; add --engine etcd or --engine postgres, or drop it")
	case f.kind != postgresEngine && f.dsn != "":
		return usageErrorf("--dsn is for PostgreSQL; add --engine postgres, or drop it")
	case f.kind != kubeEngine && cmp.Or(f.namespace, f.kubeconfig, f.context) != "":
		return usageErrorf("--namespace, --kubeconfig and --context are for Kubernetes; add --engine kube, or drop them")
	}
	return nil
}

// open returns the engine, which is nil for the built-in one, and what to call after the node's Close.
func (f *engineFlags) open() (engine caucus.Engine, closeEngine func(), err error) {
	switch f.kind {
	case etcdEngine:
		return f.openEtcd()
	case kubeEngine:
		engine, err = f.openKube()
	case postgresEngine:
		engine, err = openPostgres(f.dsn, f.etcd.auth.Password)
	}
	return engine, func() {}, err
}

func (f *engineFlags) openEtcd() (caucus.Engine, func(), error) {
	config, err := f.etcd.config()
	if err != nil {
		return nil, nil, err
	}
	client, err := clientv3.New(config)
	if err != nil {
		return nil, nil, fmt.Errorf("etcd at %s: %w; check --endpoints, the certificates and --user", strings.Join(config.Endpoints, ","), err)
	}
	return etcd.New(client), func() { _ = client.Close() }, nil
}

func (f *engineFlags) openKube() (caucus.Engine, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = f.kubeconfig, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, usageErrorf("no Kubernetes cluster is configured; give --kubeconfig, set KUBECONFIG, or run in a pod")
	}
	namespace := f.namespace
	if err == nil && namespace == "" {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	return kube.New(config, namespace), nil
}
