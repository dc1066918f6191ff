package operator

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

const eventTimeout = 5 * time.Second

// recorder writes the Events of a Lease before it returns. The manager's own recorder works in the
// background, and would lose the last Event when the program exits.
type recorder struct{ client typedcorev1.EventsGetter }

// Eventf is given a finished message, which begins with the holder's identity.
func (r recorder) Eventf(subject runtime.Object, eventType, reason, message string, _ ...any) {
	lease, now := subject.(*coordinationv1.Lease), metav1.Now()
	identity, _, _ := strings.Cut(message, " ")
	ctx, cancel := context.WithTimeout(context.Background(), eventTimeout)
	defer cancel()
	_, err := r.client.Events(lease.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: lease.Name + "-"},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: lease.APIVersion, Kind: lease.Kind, Namespace: lease.Namespace, Name: lease.Name,
			UID: lease.UID, ResourceVersion: lease.ResourceVersion,
		},
		Type: eventType, Reason: reason, Message: message, Count: 1, FirstTimestamp: now, LastTimestamp: now,
		Source: corev1.EventSource{Component: identity}, ReportingController: identity,
	}, metav1.CreateOptions{})
	if err != nil {
		log.Log.WithName("caucus").Error(err, "cannot record an Event", "message", message)
	}
}

// leaderGauge returns the gauge that controller-runtime keeps for client-go, so that dashboards keep
// working. The registry hands it over to whoever tries to register its twin.
func leaderGauge(lease string) prometheus.Gauge {
	gauges := prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "leader_election_master_status",
		Help: "Gauge of if the reporting system is master of the relevant lease, 0 indicates backup, 1 indicates master. " +
			"'name' is the string used to identify the lease. Please make sure to group by name.",
	}, []string{"name"})
	if twin, ok := errors.AsType[prometheus.AlreadyRegisteredError](metrics.Registry.Register(gauges)); ok {
		gauges = twin.ExistingCollector.(*prometheus.GaugeVec)
	}
	return gauges.WithLabelValues(lease)
}
