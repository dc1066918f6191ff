package conformance

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	leases "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/testkit/testserver"
)

// timedLock knows when a client-go candidate's lease ends, which client-go does not tell. In a mixed
// fleet a Caucus node makes the Lease, so only updates matter.
type timedLock struct {
	resourcelock.Interface
	deadline atomic.Int64
}

func (l *timedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	sent := clock.Now()
	err := l.Interface.Update(ctx, record)
	if err == nil {
		l.deadline.Store(int64(sent.Add(time.Duration(record.LeaseDurationSeconds) * time.Second)))
	}
	return err
}

func (l *timedLock) remaining() time.Duration { return clock.Time(l.deadline.Load()).Sub(clock.Now()) }

// clientGo runs a candidate of client-go's until stop is called or its first term ends, as a real
// one exits then.
func (g *group) clientGo(name string, config *rest.Config, timing leaderelection.LeaderElectionConfig) (stop func()) {
	lock := &timedLock{Interface: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: g.cluster},
		Client:     leases.NewForConfigOrDie(config),
		LockConfig: resourcelock.ResourceLockConfig{Identity: name},
	}}
	timing.Lock = lock
	running, stopElector := context.WithCancel(logr.NewContext(context.WithoutCancel(g.t.Context()), logr.Discard()))
	stopping, stop := context.WithCancel(g.t.Context())
	var work sync.Mutex
	timing.Callbacks = leaderelection.LeaderCallbacks{OnStoppedLeading: func() {}, OnStartedLeading: func(ctx context.Context) {
		work.Lock()
		defer work.Unlock()
		if stopping.Err() != nil {
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(stopping, cancel)()
		term := &term{id: shardID{election: caucus.DefaultElection}, name: name, ctx: ctx, remaining: lock.remaining, returned: make(chan struct{})}
		defer close(term.returned)
		g.begin(term, clock.Now())
		<-ctx.Done()
	}}
	// client-go releases without waiting for the work, so a careful program stops that first.
	context.AfterFunc(stopping, func() {
		work.Lock()
		defer work.Unlock()
		stopElector()
	})
	var elector sync.WaitGroup
	elector.Go(func() { leaderelection.RunOrDie(running, timing) })
	g.t.Cleanup(elector.Wait)
	return stop
}

// mixedFleet forces 16 changes of leader between Caucus and client-go, on four Leases at once.
func mixedFleet(t *testing.T, s apiServer) {
	tests := map[string]func(*testing.T){}
	for i := range 4 {
		tests[fmt.Sprint(i)] = func(t *testing.T) {
			g := newGroup(t, s.backend()).onRealTime()
			g.candidates("caucus")
			term := g.nextOf("caucus")
			for round := range 2 {
				term = thereAndBack(g, s, term, round, i>>round&1 == 1)
			}
		}
	}
	together(t, tests)
}

// thereAndBack passes the lead to client-go and back, by releases if planned, and else by cuts.
func thereAndBack(g *group, s apiServer, first *term, round int, planned bool) *term {
	name, link, own := fmt.Sprint("client-go-", round), testserver.NewProxy(g.t, s.Address), g.members["caucus"]
	stop := g.clientGo(name, s.config(link.Address, testserver.Admin), leaderelection.LeaderElectionConfig{
		LeaseDuration: g.lease, RenewDeadline: 8 * time.Second, RetryPeriod: 500 * time.Millisecond, ReleaseOnCancel: planned,
	})
	defer stop()
	if planned {
		// Each must also hold on for longer than a lease against the other.
		g.stays(first, g.lease+time.Second)
		own.resign()
		second := g.nextOf(name)
		g.stand(own)
		g.stays(second, g.lease)
		stop()
		return g.nextOf("caucus")
	}
	heal := g.cut("caucus")
	g.nextOf(name)
	heal()
	eventually(g.t, "Caucus names client-go's leader", func() bool { return own.Leader().Leader == name })
	link.Cut()
	return g.nextOf("caucus")
}
