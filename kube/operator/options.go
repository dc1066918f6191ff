package operator

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/kube"
	"github.com/caucus/caucus/kube/internal/oneterm"
)

// These are controller-runtime's defaults.
const (
	defaultRenewDeadline = 10 * time.Second
	defaultRetryPeriod   = 2 * time.Second
	defaultShutdown      = 30 * time.Second
	podNamespaceFile     = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
)

// translate turns the manager's options for leader election into a node's settings, and a lock that
// serves to record Events.
func translate(config *rest.Config, options manager.Options) (settings caucus.Config, lock resourcelock.LeaseLock, err error) {
	config = cmp.Or(options.LeaderElectionConfig, config)
	switch {
	case config == nil:
		return settings, lock, errors.New("the manager has no API server; pass it a rest.Config")
	case options.LeaderElectionID == "":
		return settings, lock, errors.New("LeaderElectionID is empty; set it to the name of the Lease")
	case options.LeaderElectionResourceLockInterface != nil || cmp.Or(options.LeaderElectionResourceLock, resourcelock.LeasesResourceLock) != resourcelock.LeasesResourceLock:
		return settings, lock, errors.New("the lock can only be a Lease; drop LeaderElectionResourceLock and LeaderElectionResourceLockInterface")
	case len(options.LeaderElectionLabels) > 0:
		return settings, lock, errors.New("LeaderElectionLabels is not supported; put the labels on the Lease, where they will stay")
	}
	namespace, err := leaseNamespace(options)
	if err != nil {
		return settings, lock, err
	}
	settings = caucus.Config{
		Cluster: options.LeaderElectionID, Engine: kube.New(config, namespace),
		Grace: ptr.Deref(options.GracefulShutdownTimeout, defaultShutdown),
	}
	if settings.Grace < 0 { // the manager waits for ever
		settings.Grace = 24 * time.Hour
	}
	settings.RideOut, err = oneterm.RideOut(ptr.Deref(options.RenewDeadline, defaultRenewDeadline), ptr.Deref(options.RetryPeriod, defaultRetryPeriod))
	if err != nil {
		return settings, lock, err
	}
	lock.LeaseMeta = metav1.ObjectMeta{Namespace: namespace, Name: options.LeaderElectionID}
	if lock.Client, err = coordinationv1.NewForConfig(config); err != nil {
		return settings, lock, err
	}
	events, err := corev1.NewForConfig(config)
	lock.LockConfig.EventRecorder = recorder{events}
	return settings, lock, err
}

func leaseNamespace(options manager.Options) (string, error) {
	if options.LeaderElectionNamespace != "" {
		return options.LeaderElectionNamespace, nil
	}
	namespace, err := os.ReadFile(podNamespaceFile)
	if err != nil {
		return "", fmt.Errorf("LeaderElectionNamespace is empty, and this is not a pod: %w", err)
	}
	return strings.TrimSpace(string(namespace)), nil
}
