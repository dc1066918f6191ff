// Package kube keeps a Caucus lease in a Kubernetes Lease, which it can share with candidates that
// use client-go's leader election.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/hosted"
)

const (
	// defaultLease is renewed every 2 s, which is as often as client-go renews by default.
	defaultLease = 8 * time.Second
	// minLease is renewed every second. client-go cannot tell apart two renewals within one.
	minLease = 4 * time.Second
)

// New returns an engine for [caucus.Config] that keeps the lease in the Lease which is named after
// the cluster. It needs the verbs get, watch, create and update. The lease is 8 s by default, at
// least 4 s, and rounded up to whole seconds. A term's token is the resource version of the write
// that began it.
func New(config *rest.Config, namespace string) caucus.Engine {
	return hosted.Opener(func(cluster string) (hosted.Store, error) {
		switch {
		case config == nil || config.Host == "":
			return nil, errors.New("the Kubernetes engine has no API server; load a kubeconfig, or use rest.InClusterConfig")
		case len(validation.IsDNS1123Label(namespace)) > 0:
			return nil, fmt.Errorf("%q cannot name a namespace; use lower-case letters, digits and '-'", namespace)
		case len(validation.IsDNS1123Subdomain(cluster)) > 0:
			return nil, fmt.Errorf("the cluster's name, %q, cannot name a Lease; use lower-case letters, digits, '-' and '.'", cluster)
		}
		client, err := newClient(config)
		if err != nil {
			return nil, fmt.Errorf("the settings for the API server %s: %w", config.Host, err)
		}
		return &record{client: client, host: config.Host, namespace: namespace, name: cluster}, nil
	})
}

// newClient knows only Leases. The generated clientset would link in every type of Kubernetes, and
// register them all at each start.
func newClient(shared *rest.Config) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	if err := coordinationv1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(shared)
	config.APIPath = "/apis"
	config.ContentConfig = rest.ContentConfig{
		GroupVersion:         &coordinationv1.SchemeGroupVersion,
		NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}
	// A renewal must not queue behind the program's other requests, nor a time-out cut the watch.
	config.RateLimiter, config.QPS, config.Timeout = nil, -1, 0
	// HTTP/2 would send a second try down the same dead connection as the first.
	config.NextProtos = []string{"http/1.1"}
	return rest.RESTClientFor(config)
}

// record is the Lease that holds a cluster's lease.
type record struct {
	client                *rest.RESTClient
	host, namespace, name string
}

func (r *record) String() string {
	return fmt.Sprintf("Lease %s/%s at %s", r.namespace, r.name, r.host)
}

func (r *record) Length(shortest time.Duration) time.Duration {
	return time.Duration(wholeSeconds(max(cmp.Or(shortest, defaultLease), minLease))) * time.Second
}

func (r *record) request(method string) *rest.Request {
	// The keeper paces its own tries.
	return r.client.Verb(method).Namespace(r.namespace).Resource("leases").MaxRetries(0)
}

func (r *record) Check(ctx context.Context, write bool) error {
	entry, err := r.Read(ctx)
	if err != nil {
		return err
	}
	watcher, err := r.watch(ctx)
	if err != nil {
		return err
	}
	watcher.Stop()
	if !write {
		return nil
	}
	// The right to create is not asked of those who were given a Lease ready made.
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: r.name}}
	if entry.Revision == 0 {
		err := r.request(http.MethodPost).Param("dryRun", metav1.DryRunAll).Body(lease).Do(ctx).Error()
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return r.explain("create", err)
		}
	}
	lease.UID, lease.ResourceVersion = "none", "1" // so a conflict shows that the update was allowed
	err = r.request(http.MethodPut).Name(r.name).Param("dryRun", metav1.DryRunAll).Body(lease).Do(ctx).Error()
	if apierrors.IsConflict(err) {
		return nil
	}
	return r.explain("update", err)
}

func (r *record) Read(ctx context.Context) (hosted.Entry, error) {
	var lease coordinationv1.Lease
	err := r.request(http.MethodGet).Name(r.name).Do(ctx).Into(&lease)
	switch {
	case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
		return hosted.Entry{}, nil
	case err != nil:
		return hosted.Entry{}, r.explain("get", err)
	}
	return decode(&lease)
}

func (r *record) Swap(ctx context.Context, old hosted.Entry, next hosted.Record) (hosted.Entry, error) {
	// An update carries the old Lease's UID too. Without it, it would create a Lease that was deleted.
	verb, request := "update", r.request(http.MethodPut).Name(r.name)
	base, exists := old.Object.(*coordinationv1.Lease)
	if !exists {
		verb, request = "create", r.request(http.MethodPost)
		base = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: r.name}}
	}
	lease, err := encode(base, next, time.Now())
	if err != nil {
		return hosted.Entry{}, err
	}
	var written coordinationv1.Lease
	err = request.Body(lease).Do(ctx).Into(&written)
	switch {
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		return hosted.Entry{}, hosted.ErrConflict
	case err != nil:
		return hosted.Entry{}, r.explain(verb, err)
	}
	return decode(&written)
}

func (r *record) watch(ctx context.Context) (watch.Interface, error) {
	// Selecting by name is what lets a role limit the watch to this one Lease.
	watcher, err := r.request(http.MethodGet).Param("watch", "true").Param("fieldSelector", "metadata.name="+r.name).Watch(ctx)
	return watcher, r.explain("watch", err)
}

func (r *record) Watch(ctx context.Context, see func(hosted.Entry)) error {
	watcher, err := r.watch(ctx)
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		var entry hosted.Entry
		lease, ok := event.Object.(*coordinationv1.Lease)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		if event.Type != watch.Deleted {
			if entry, err = decode(lease); err != nil {
				return err
			}
		}
		see(entry)
	}
	return nil
}

func (r *record) Close() {
	if r.client.Client != nil {
		utilnet.CloseIdleConnectionsFor(r.client.Client.Transport)
	}
}

func (r *record) explain(verb string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, "NamespaceTerminating"):
		return fmt.Errorf("%w; bind a Role in %s with the rule {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [%s]}", err, r.namespace, verb)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%w; the API server does not accept this token or client certificate", err)
	case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
		return fmt.Errorf("%w; create it, or name another namespace", err)
	}
	if _, fromServer := errors.AsType[*apierrors.StatusError](err); fromServer && !apierrors.IsUnexpectedServerError(err) {
		return err
	}
	return fmt.Errorf("%w; check the API server's address and certificate authority", err)
}
