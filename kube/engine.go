// Package kube keeps Caucus's elections in Kubernetes Leases. The Lease of the default election can be
// shared with candidates that use client-go's leader election.
package kube

import (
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
	"k8s.io/client-go/rest"

	"github.com/caucus/caucus/engine"
)

const (
	// rideOut is that of client-go at its usual settings: a deadline of 10 s, less 2 s between renewals.
	rideOut = 8 * time.Second
	// maxData fits, in base64, within the 256 KiB that all of an object's annotations may take.
	maxData = 180 << 10
	// patience is how long a request may go unanswered before the idle connections are distrusted.
	patience = time.Second
)

// New returns an engine for caucus.Config. The default election is the Lease that is named after the
// cluster, and needs the verbs get, watch, create and update on it. Other elections and shards use
// further Leases in the namespace, and need list and delete as well.
func New(config *rest.Config, namespace string) engine.Engine { return opener{config, namespace} }

type opener struct {
	config    *rest.Config
	namespace string
}

func (o opener) Open(cluster string) (engine.Store, error) {
	switch {
	case o.config == nil || o.config.Host == "":
		return nil, errors.New("the Kubernetes engine has no API server; load a kubeconfig, or use rest.InClusterConfig")
	case len(validation.IsDNS1123Label(o.namespace)) > 0:
		return nil, fmt.Errorf("%q cannot name a namespace; use lower-case letters, digits and '-'", o.namespace)
	case len(validation.IsDNS1123Subdomain(cluster)) > 0:
		return nil, fmt.Errorf("the cluster's name, %q, cannot name a Lease; use lower-case letters, digits, '-' and '.'", cluster)
	}
	client, err := newClient(o.config)
	if err != nil {
		return nil, fmt.Errorf("the settings for the API server: %w", err)
	}
	server := client.Get().URL()
	location := fmt.Sprintf("Lease %s/%s at %s://%s", o.namespace, cluster, server.Scheme, server.Host)
	return &store{layout: layout{cluster}, client: client, namespace: o.namespace, location: location}, nil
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

// store implements engine.Store. Its holders renew by writing, since client-go sees nothing else.
type store struct {
	layout
	client              *rest.RESTClient
	namespace, location string
}

func (s *store) Info() engine.Info {
	return engine.Info{Kind: "kube", Location: s.location, RideOut: rideOut, MaxData: maxData}
}

func (s *store) Close() { s.closeIdleConnections() }

func (s *store) closeIdleConnections() {
	if s.client.Client != nil {
		utilnet.CloseIdleConnectionsFor(s.client.Client.Transport)
	}
}

func (s *store) request(method string) *rest.Request {
	// Caucus paces its own tries.
	return s.client.Verb(method).Namespace(s.namespace).Resource("leases").MaxRetries(0)
}

func (s *store) do(ctx context.Context, request *rest.Request) rest.Result {
	// Whatever has silenced one connection has probably silenced the idle ones too.
	defer time.AfterFunc(patience, s.closeIdleConnections).Stop()
	return request.Do(ctx)
}

// notFound tells the API server's own answer from a 404 of some other web server.
func notFound(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

func (s *store) Read(ctx context.Context, name string) (engine.Record, error) {
	var lease coordinationv1.Lease
	err := s.do(ctx, s.request(http.MethodGet).Name(s.leaseName(name))).Into(&lease)
	switch {
	case notFound(err):
		return engine.Record{Name: name}, nil
	case err != nil:
		return engine.Record{}, s.explain("get", err)
	}
	return decode(name, &lease), nil
}

// ifUnchanged makes a write on the Lease of old. The API server also refuses it after an edit of the
// Lease's labels or annotations, so it is repeated for as long as the record is at the same revision.
// Each try names the resource version that was read, so the server still does the comparing.
func (s *store) ifUnchanged(ctx context.Context, old engine.Record, write func(base engine.Record) error) error {
	for {
		if err := write(old); !errors.Is(err, engine.ErrConflict) || old.State != engine.Intact {
			return err
		}
		current, err := s.Read(ctx, old.Name)
		if err != nil {
			return err
		}
		if current.Revision != old.Revision || s.leaseOf(current).ResourceVersion == s.leaseOf(old).ResourceVersion {
			return engine.ErrConflict
		}
		old = current
	}
}

func (s *store) Swap(ctx context.Context, old, next engine.Record) (engine.Record, error) {
	if err := s.Info().CheckSize(old.Name, next.Data); err != nil {
		return engine.Record{}, err
	}
	var written coordinationv1.Lease
	err := s.ifUnchanged(ctx, old, func(base engine.Record) error {
		// An update carries the old Lease's UID too. Without it, it would create a Lease that was deleted.
		lease := s.encode(base, next, time.Now())
		verb, request := "update", s.request(http.MethodPut).Name(lease.Name)
		if base.Revision == "" {
			verb, request = "create", s.request(http.MethodPost)
		}
		err := s.do(ctx, request.Param("fieldManager", fieldManager).Body(lease)).Into(&written)
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			return engine.ErrConflict
		}
		return s.explain(verb, err)
	})
	if err != nil {
		return engine.Record{}, err
	}
	return decode(old.Name, &written), nil
}

func (s *store) Delete(ctx context.Context, old engine.Record) error {
	return s.ifUnchanged(ctx, old, func(base engine.Record) error {
		lease := s.leaseOf(base)
		unchanged := &metav1.Preconditions{UID: &lease.UID, ResourceVersion: &lease.ResourceVersion}
		err := s.do(ctx, s.request(http.MethodDelete).Name(lease.Name).Body(&metav1.DeleteOptions{Preconditions: unchanged})).Error()
		if apierrors.IsConflict(err) || notFound(err) {
			return engine.ErrConflict
		}
		return s.explain("delete", err)
	})
}

func (s *store) explain(verb string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, "NamespaceTerminating"):
		return engine.Denied(fmt.Errorf("%w; bind a Role in %s with the rule {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [%s]}", err, s.namespace, verb))
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%w; the API server does not accept this token or client certificate", err)
	case notFound(err):
		return fmt.Errorf("%w; create it, or name another namespace", err)
	}
	if _, fromServer := errors.AsType[*apierrors.StatusError](err); fromServer && !apierrors.IsUnexpectedServerError(err) {
		return err
	}
	return fmt.Errorf("%w; check the API server's address and certificate authority", err)
}
