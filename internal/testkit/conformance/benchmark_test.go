package conformance

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/testkit/testserver"
	"github.com/caucus/caucus/kube"
)

// traffic counts what candidates send to an API server.
type traffic struct{ requests, watches, mostWatches atomic.Int64 }

type countingTransport struct {
	http.RoundTripper
	*traffic
}

func (c countingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	c.requests.Add(1)
	response, err := c.RoundTripper.RoundTrip(request)
	if err == nil && request.URL.Query().Has("watch") {
		c.mostWatches.Store(max(c.mostWatches.Load(), c.watches.Add(1)))
		response.Body = watchBody{response.Body, sync.OnceFunc(func() { c.watches.Add(-1) })}
	}
	return response, err
}

func (c countingTransport) WrappedRoundTripper() http.RoundTripper { return c.RoundTripper }

type watchBody struct {
	io.ReadCloser
	closed func()
}

func (w watchBody) Close() error {
	w.closed()
	return w.ReadCloser.Close()
}

func (t *traffic) count(config *rest.Config) *rest.Config {
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return countingTransport{next, t} })
	return config
}

var fleets = flag.Int("fleets", 10, "how many fleets of three BenchmarkFailover runs for each system")

// report names a figure's column and row in the tables of bench/, which runs these benchmarks.
func report(b *testing.B, column, row string, value float64) {
	b.ReportMetric(value, strings.ReplaceAll(column+":"+row, " ", "_"))
}

// rival is one system at its defaults.
type rival struct {
	name    string
	server  backend
	rideOut time.Duration
	// join starts a candidate, and returns its link and what stops it in an orderly way.
	join func(g *group, name string) (link *testserver.Proxy, stop func())
}

func caucusOn(engine string, server backend, rideOut time.Duration) rival {
	server.lease = 0
	return rival{"caucus on " + engine, server, rideOut, func(g *group, name string) (*testserver.Proxy, func()) {
		m := g.start(name)
		g.stand(m)
		return m.proxy(), func() { must(g.t, m.Close()) }
	}}
}

// BenchmarkFailover runs fleets of three on each engine. On Kubernetes, client-go runs beside Caucus with
// the timing of controller-runtime, and with ReleaseOnCancel so that it can hand over at all.
func BenchmarkFailover(b *testing.B) {
	b.Run("kube", func(b *testing.B) {
		const rideOut = 8 * time.Second
		s := startAPIServer(b)
		measureFleets(b, caucusOn("Kubernetes", s.backend(), rideOut), rival{"client-go", s.backend(), rideOut, func(g *group, name string) (*testserver.Proxy, func()) {
			link := testserver.NewProxy(b, s.Address)
			return link, g.clientGo(name, s.config(link.Address, testserver.Admin), leaderelection.LeaderElectionConfig{
				LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second, ReleaseOnCancel: true,
			})
		}})
	})
	b.Run("etcd", func(b *testing.B) {
		measureFleets(b, caucusOn("etcd", etcdBackend(testserver.StartEtcd(b, testserver.EtcdOptions{Volatile: true})), 3*time.Second))
	})
	b.Run("postgres", func(b *testing.B) {
		measureFleets(b, caucusOn("PostgreSQL", postgresBackend(testserver.StartPostgres(b).Address), 5*time.Second))
	})
}

type fleetResult struct {
	handover, silence, crash time.Duration
	rodeOut, overlapped      bool
}

func measureFleets(b *testing.B, rivals ...rival) {
	for b.Loop() {
		results := make([][]fleetResult, len(rivals))
		var trials sync.WaitGroup
		for r, rival := range rivals {
			results[r] = make([]fleetResult, *fleets)
			for i := range *fleets {
				// The faults are spread evenly over the 2 s between client-go's renewals.
				trials.Go(func() { results[r][i] = measureFleet(b, rival, time.Duration(i)*2*time.Second/time.Duration(*fleets)) })
				time.Sleep(200 * time.Millisecond)
			}
		}
		trials.Wait()
		for r, rival := range rivals {
			var handovers, silences, crashes []float64
			var rodeOut, overlapped float64
			for _, result := range results[r] {
				handovers, silences, crashes = append(handovers, result.handover.Seconds()*1000), append(silences, result.silence.Seconds()), append(crashes, result.crash.Seconds())
				if result.rodeOut {
					rodeOut++
				}
				if result.overlapped {
					overlapped++
				}
			}
			report(b, rival.name, "failover after a crash, s", median(crashes))
			report(b, rival.name, "failover after silence, s", median(silences))
			report(b, rival.name, "handover, ms", median(handovers))
			report(b, rival.name, "outage, s", rival.rideOut.Seconds())
			report(b, rival.name, "terms that rode it out", rodeOut)
			report(b, rival.name, "trials with two leaders' work at once", overlapped)
		}
	}
	b.ReportMetric(0, "ns/op")
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// measureFleet stops a leader, cuts one off for a while, cuts one off for good, and crashes one.
// Each candidate that goes is replaced.
func measureFleet(b *testing.B, system rival, phase time.Duration) (result fleetResult) {
	g, links, stops := newGroup(b, system.server), map[string]*testserver.Proxy{}, map[string]func(){}
	add := func() {
		name := fmt.Sprint("n", len(links))
		links[name], stops[name] = system.join(g, name)
	}
	for range 3 {
		add()
	}
	term := g.next()
	// replace lets the term settle, strikes it, and returns the time until the next.
	replace := func(strike func(name string)) time.Duration {
		g.stays(term, 4*time.Second+phase)
		start := g.parts.Clock()
		strike(term.name)
		term = g.next()
		return term.began.Sub(start)
	}
	result.handover = replace(func(name string) { stops[name]() })
	add()

	g.stays(term, 4*time.Second+phase)
	links[term.name].Cut()
	time.Sleep(system.rideOut)
	links[term.name].Heal()
	time.Sleep(6 * time.Second)
	if result.rodeOut = term.ctx.Err() == nil; !result.rodeOut {
		term = g.next()
		add()
	}

	// This link stays cut to the end. If it healed, client-go's late release would clear its successor's Lease.
	defer links[term.name].Heal()
	result.silence = replace(func(name string) { links[name].Cut() })
	// The crash is left out of this count, since its victim is not really dead.
	g.mu.Lock()
	result.overlapped = g.clientGoOverlaps > 0
	g.mu.Unlock()
	add()

	result.crash = replace(func(name string) { links[name].Close() })
	return result
}

// BenchmarkIdleShards counts the requests of 20 idle replicas that share 1,024 shards, at default settings.
func BenchmarkIdleShards(b *testing.B) {
	b.Run("kube", func(b *testing.B) {
		s, replicas := startAPIServer(b), []*traffic{}
		counted := s.backend()
		counted.engine = func(_ testing.TB, address string) caucus.Engine {
			replicas = append(replicas, &traffic{})
			return kube.New(replicas[len(replicas)-1].count(s.config(address, testserver.Admin)), namespace)
		}
		measureIdle(b, "Kubernetes", counted, func() (requests float64) {
			for _, t := range replicas {
				requests += float64(t.requests.Load())
			}
			return requests
		})
		var most int64
		for _, t := range replicas {
			most = max(most, t.mostWatches.Load())
		}
		report(b, "caucus on Kubernetes", "watches of each replica", float64(most))
	})
	b.Run("etcd", func(b *testing.B) {
		server := testserver.StartEtcd(b, testserver.EtcdOptions{Volatile: true})
		measureIdle(b, "etcd", etcdBackend(server), func() float64 { return server.Metric(b, "grpc_server_msg_received_total") })
		report(b, "caucus on etcd", "watches of each replica", server.Metric(b, "etcd_debugging_mvcc_watcher_total")/idleReplicas)
	})
	b.Run("postgres", func(b *testing.B) {
		server := testserver.StartPostgres(b)
		measureIdle(b, "PostgreSQL", postgresBackend(server.Address), func() float64 { return server.Transactions(b) })
	})
	b.Run("pgbouncer", func(b *testing.B) {
		server := testserver.StartPostgres(b)
		measureIdle(b, "PgBouncer", postgresBackend(testserver.StartPgBouncer(b, server).Address), func() float64 { return server.Transactions(b) })
	})
}

const idleReplicas = 20

func measureIdle(b *testing.B, engine string, server backend, requests func() float64) {
	const shards, span = 1024, 20 * time.Second
	server.lease = 0
	for b.Loop() {
		g, start := newGroup(b, server), time.Now()
		for i := range idleReplicas {
			g.standIn(g.start(fmt.Sprint("n", i)), "orders", shards)
		}
		eventually(b, "every shard has an owner", func() bool { return len(g.owners("orders")) == shards })
		report(b, "caucus on "+engine, "cold start until every shard has an owner, s", time.Since(start).Seconds())
		time.Sleep(15 * time.Second) // PostgreSQL counts the start's transactions up to 10 s late
		before := requests()
		time.Sleep(span)
		report(b, "caucus on "+engine, "idle requests a second, from all", (requests()-before)/span.Seconds())
		start = time.Now()
		g.close("n0")
		eventually(b, "every shard has an owner again", func() bool { return len(g.owners("orders")) == shards })
		b.Logf("a replica's shards were handed over in %v", time.Since(start).Round(10*time.Millisecond))
	}
	b.ReportMetric(0, "ns/op")
}
