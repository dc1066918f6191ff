package main

import (
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/caucus/caucus"
)

const (
	stampLabel       = "example.com/stamp"
	leaderAnnotation = "example.com/leader"
	tokenAnnotation  = "example.com/token"
)

// runController runs for one term, and returns once every Reconcile has. A controller cannot be
// started twice, so each term makes its own.
func runController(ctx context.Context, informer cache.Informer, reconciler reconcile.Reconciler) error {
	c, err := controller.NewUnmanaged("stamp", controller.Options{Reconciler: reconciler, SkipNameValidation: new(true), Logger: log.Log})
	if err != nil {
		return err
	}
	if err := c.Watch(changesOf(informer)); err != nil {
		return err
	}
	return c.Start(ctx)
}

// changesOf stands in for source.Kind, which would leave a handler on the informer after each term.
func changesOf(informer cache.Informer) source.Func {
	return func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		enqueue := func(object any) {
			queue.Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object.(client.Object))})
		}
		handler, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc: enqueue, UpdateFunc: func(_, object any) { enqueue(object) },
		})
		if err == nil {
			context.AfterFunc(ctx, func() { _ = informer.RemoveEventHandler(handler) })
		}
		return err
	}
}

// stamper writes the leader's name and token on each ConfigMap that has the label.
type stamper struct {
	client client.Client
	name   string
	term   *caucus.Term
}

func (s stamper) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var object corev1.ConfigMap
	if err := s.client.Get(ctx, request.NamespacedName, &object); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	// This is the fence. The update fails if the object has changed since it was read, so a leader
	// that was paused here cannot undo a later one's work.
	if seen, _ := strconv.ParseUint(object.Annotations[tokenAnnotation], 10, 64); seen >= s.term.Token() {
		return reconcile.Result{}, nil
	}
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, leaderAnnotation, s.name)
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, tokenAnnotation, fmt.Sprint(s.term.Token()))
	return reconcile.Result{}, s.client.Update(ctx, &object)
}
