package main

import (
	"context"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/caucus/caucus/kube/operator"
)

const (
	stampLabel        = "example.com/stamp"
	replicaAnnotation = "example.com/replica"
	tokenAnnotation   = "example.com/token"
)

// ServiceAccountReconciler runs on the leader alone.
type ServiceAccountReconciler struct{ stamper }

// SetupWithManager is as kubebuilder writes it.
func (r *ServiceAccountReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&corev1.ServiceAccount{}).Complete(r)
}

// Reconcile stamps one ServiceAccount.
func (r *ServiceAccountReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	return ctrl.Result{}, r.stamp(ctx, request, &corev1.ServiceAccount{})
}

// ConfigMapReconciler runs on every replica, for the objects in that replica's shards.
type ConfigMapReconciler struct {
	stamper
	shards *operator.Shards
}

// SetupWithManager puts the shards in place of the leader.
func (r *ConfigMapReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).
		WithOptions(controller.Options{NeedLeaderElection: new(false)}).
		WatchesRawSource(r.shards).
		Complete(r.shards.Reconciler(r))
}

// Reconcile stamps one ConfigMap.
func (r *ConfigMapReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	return ctrl.Result{}, r.stamp(ctx, request, &corev1.ConfigMap{})
}

// stamper writes the replica's name and token on an object.
type stamper struct {
	client  client.Client
	replica string
}

func (s stamper) stamp(ctx context.Context, request ctrl.Request, object client.Object) error {
	if err := s.client.Get(ctx, request.NamespacedName, object); err != nil {
		return client.IgnoreNotFound(err)
	}
	// This is the fence. The update fails if the object has changed since it was read, so a replica
	// that was paused here cannot undo a later one's work.
	token := operator.Token(ctx)
	if seen, err := strconv.ParseUint(object.GetAnnotations()[tokenAnnotation], 10, 64); err == nil && seen >= token {
		return nil
	}
	annotations := map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	annotations[replicaAnnotation], annotations[tokenAnnotation] = s.replica, strconv.FormatUint(token, 10)
	object.SetAnnotations(annotations)
	return s.client.Update(ctx, object)
}
