package conformance

import (
	"context"
	"fmt"
	"net/http"
	"slices"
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
	"github.com/caucus/caucus/internal/testkit/testserver"
	"github.com/caucus/caucus/kube"
)

// clientGo runs a candidate of client-go's until stop is called or its first term ends, as a real
// one exits then.
func (g *group) clientGo(name string, config *rest.Config, timing leaderelection.LeaderElectionConfig) (stop func()) {
	timing.Lock = &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: g.cluster},
		Client:     leases.NewForConfigOrDie(config),
		LockConfig: resourcelock.ResourceLockConfig{Identity: name},
	}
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
		defer close(g.begin(ctx, name, nil).returned)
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

// mixedFleet forces 32 changes of leader between Caucus and client-go, on four Leases at once.
func mixedFleet(t *testing.T, s apiServer) {
	tests := map[string]func(*testing.T){}
	for i := range 4 {
		tests[fmt.Sprint(i)] = func(t *testing.T) {
			g := s.readyMade(t)
			g.lease = 4 * time.Second // the shortest, whose renewals are just one second apart
			g.candidates("caucus")
			term := g.nextOf("caucus")
			for round := range 4 {
				term = thereAndBack(g, s, term, round, round == i)
			}
		}
	}
	together(t, tests)
}

// thereAndBack passes the lead to client-go and back, by releases if planned, and else by cuts.
func thereAndBack(g *group, s apiServer, first *term, round int, planned bool) *term {
	name, link, own := fmt.Sprint("client-go-", round), testserver.NewProxy(g.t, s.Address), g.members["caucus"]
	stop := g.clientGo(name, s.config(link.Address, testserver.Admin), leaderelection.LeaderElectionConfig{
		LeaseDuration: 4 * time.Second, RenewDeadline: 2 * time.Second, RetryPeriod: 250 * time.Millisecond, ReleaseOnCancel: planned,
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

type countingTransport struct {
	http.RoundTripper
	requests *atomic.Int64
}

func (c countingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	c.requests.Add(1)
	return c.RoundTripper.RoundTrip(request)
}

func (c countingTransport) WrappedRoundTripper() http.RoundTripper { return c.RoundTripper }

// BenchmarkKubernetesFailover runs Caucus and client-go at their defaults, side by side on one API
// server, each in 15 fleets of three. It counts requests for 30 s, then cuts off each fleet's leader.
// client-go's defaults are those of controller-runtime and of Kubernetes' own controllers.
func BenchmarkKubernetesFailover(b *testing.B) {
	const fleets, steady = 15, 30 * time.Second
	s := startAPIServer(b)
	join := map[string]func(*group, string, *rest.Config){
		"caucus": func(g *group, name string, config *rest.Config) {
			g.stand(g.start(name, func(c *caucus.Config) { c.Engine, c.Lease = kube.New(config, namespace), 0 }))
		},
		"client-go": func(g *group, name string, config *rest.Config) {
			g.clientGo(name, config, leaderelection.LeaderElectionConfig{
				LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second,
			})
		},
	}
	for b.Loop() {
		var systems sync.WaitGroup
		var reporting sync.Mutex
		for system, join := range join {
			systems.Go(func() {
				failovers, rates := make([]float64, fleets), make([]float64, fleets)
				var trials sync.WaitGroup
				for i := range fleets {
					// The cuts are spread evenly over the 2 s between renewals.
					trials.Go(func() {
						failovers[i], rates[i] = measureFleet(b, s, join, steady+time.Duration(i)*2*time.Second/fleets)
					})
				}
				trials.Wait()
				slices.Sort(failovers)
				slices.Sort(rates)
				reporting.Lock()
				defer reporting.Unlock()
				b.ReportMetric(failovers[fleets/2], system+"-median-s")
				b.ReportMetric(failovers[0], system+"-min-s")
				b.ReportMetric(failovers[fleets-1], system+"-max-s")
				b.ReportMetric(rates[fleets/2], system+"-requests/s")
			})
		}
		systems.Wait()
	}
	b.ReportMetric(0, "ns/op")
}

func measureFleet(b *testing.B, s apiServer, join func(*group, string, *rest.Config), steady time.Duration) (failover, rate float64) {
	var requests atomic.Int64
	g, links := s.readyMade(b), map[string]*testserver.Proxy{}
	for _, name := range []string{"a", "b", "c"} {
		links[name] = testserver.NewProxy(b, s.Address)
		config := s.config(links[name].Address, testserver.Admin)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return countingTransport{next, &requests} })
		join(g, name, config)
	}
	first := g.next()
	g.stays(first, 3*time.Second)
	requests.Store(0)
	g.stays(first, steady)
	rate = float64(requests.Load()) / steady.Seconds()
	links[first.name].Cut()
	cut := time.Now()
	return g.next().began.Sub(cut).Seconds(), rate
}
