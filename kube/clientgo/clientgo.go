// Package clientgo runs the callbacks of client-go's leader election on Caucus. Replace
//
//	leaderelection.RunOrDie(ctx, config)
//
// with
//
//	clientgo.RunOrDie(ctx, restConfig, config)
//
// and let the role watch the Lease. Replicas of both kinds can share it during the rollout.
package clientgo

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"regexp"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/kube"
	"github.com/caucus/caucus/kube/internal/oneterm"
)

// ErrLost is in the error of [Run] when a term has ended before the context did.
var ErrLost = oneterm.ErrLost

// Token returns the fencing token, given the context of OnStartedLeading or one derived from it.
// For any other context it returns 0.
func Token(ctx context.Context) uint64 { return oneterm.Token(ctx) }

// Term is like [Token], and returns the whole term, or nil.
func Term(ctx context.Context) *caucus.Term { return oneterm.Term(ctx) }

// RunOrDie is [Run], and panics if the settings are wrong or rights are missing.
func RunOrDie(ctx context.Context, restConfig *rest.Config, config leaderelection.LeaderElectionConfig) {
	if err := Run(ctx, restConfig, config); err != nil && !errors.Is(err, ErrLost) {
		panic(err)
	}
}

// Run stands for election, and returns when ctx ends or after one term. As in client-go, it calls
// OnStoppedLeading before it returns, whether or not it has led, and the program should then exit.
// That happens before the lease runs out, even if OnStartedLeading is still running.
//
// The Lock must be a [resourcelock.LeaseLock]. A term rides out an outage of RenewDeadline less
// RetryPeriod, and the lease follows from that, so LeaseDuration is not used. With ReleaseOnCancel,
// the Lease is released once OnStartedLeading has returned, and not before. WatchDog has nothing to
// report, since no leader runs on past its lease.
func Run(ctx context.Context, restConfig *rest.Config, config leaderelection.LeaderElectionConfig) error {
	lock, isLease := config.Lock.(*resourcelock.LeaseLock)
	callbacks := config.Callbacks
	switch {
	case !isLease || lock == nil || lock.LeaseMeta.Name == "" || lock.Identity() == "":
		return errors.New("the Lock must be a *resourcelock.LeaseLock with a name and an identity")
	case callbacks.OnStartedLeading == nil || callbacks.OnStoppedLeading == nil:
		return errors.New("the callbacks OnStartedLeading and OnStoppedLeading must both be set")
	case config.Coordinated:
		return errors.New("a coordinated election is held by the API server; turn Coordinated off")
	}
	settings := caucus.Config{
		Name: nodeName(lock.Identity()), Advertise: lock.Identity(), Cluster: lock.LeaseMeta.Name,
		Engine: kube.New(restConfig, lock.LeaseMeta.Namespace), Logger: slog.New(logr.ToSlogHandler(klog.FromContext(ctx))),
	}
	var err error
	if settings.RideOut, err = oneterm.RideOut(config.RenewDeadline, config.RetryPeriod); err != nil {
		return err
	}
	if !config.ReleaseOnCancel {
		settings.Grace = time.Millisecond // there is nothing to wait for, so the renewals stop at once
	}
	node, err := start(ctx, settings, config.RetryPeriod)
	if err != nil {
		return err
	}
	defer callbacks.OnStoppedLeading()
	if node == nil {
		return nil
	}
	if callbacks.OnNewLeader != nil {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go reportLeaders(node.Watch(ctx), callbacks.OnNewLeader)
	}
	election := oneterm.Election{Node: node, Lock: *lock, Work: callbacks.OnStartedLeading, Release: config.ReleaseOnCancel}
	return election.Run(ctx)
}

// start waits for the API server, as client-go does, but not for settings or rights to be corrected.
// It returns no node and no error if ctx ends first.
func start(ctx context.Context, settings caucus.Config, retryPeriod time.Duration) (*caucus.Node, error) {
	store, err := settings.Engine.Open(settings.Cluster)
	if err != nil {
		return nil, err
	}
	store.Close()
	for ctx.Err() == nil {
		node, err := caucus.Start(ctx, settings)
		if err == nil || errors.Is(err, caucus.ErrConfig) || errors.Is(err, engine.ErrDenied) {
			return node, err
		}
		settings.Logger.Warn("cannot stand for election yet", "cause", err)
		select {
		case <-time.After(retryPeriod):
		case <-ctx.Done():
		}
	}
	return nil, nil
}

// nodeName makes a node's name of an identity, which may be any text. The name need not be unique.
func nodeName(identity string) string {
	const longest = 63
	name := regexp.MustCompile(`[^A-Za-z0-9._-]`).ReplaceAllString(identity, "-")
	return name[:min(len(name), longest)]
}

func reportLeaders(changes <-chan caucus.Leadership, report func(identity string)) {
	var last string
	for change := range changes {
		// A holder that runs client-go advertises nothing, and goes by its identity.
		if identity := cmp.Or(change.Advertise, change.Leader); identity != "" && identity != last {
			last = identity
			report(identity)
		}
	}
}
