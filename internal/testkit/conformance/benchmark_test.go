package conformance

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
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

// joiner starts one candidate, and returns what stops it in an orderly way.
type joiner func(g *group, name string, config *rest.Config) (stop func())

type fleetResult struct{ failover, handover, rate, rodeOut, overlapped float64 }

// BenchmarkKubernetesFailover runs Caucus and client-go at their defaults, side by side on one API
// server, each in 15 fleets of three. client-go's defaults are those of controller-runtime and of
// Kubernetes' own controllers, with ReleaseOnCancel added so that it can hand over at all.
func BenchmarkKubernetesFailover(b *testing.B) {
	const fleets = 15
	s := startAPIServer(b)
	systems := map[string]joiner{
		"caucus": func(g *group, name string, config *rest.Config) func() {
			m := g.start(name, func(c *caucus.Config) { c.Engine, c.Lease, c.RideOut = kube.New(config, namespace), 0, 0 })
			g.stand(m)
			return func() { must(b, m.Close()) }
		},
		"client-go": func(g *group, name string, config *rest.Config) func() {
			return g.clientGo(name, config, leaderelection.LeaderElectionConfig{
				LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second, ReleaseOnCancel: true,
			})
		},
	}
	for b.Loop() {
		results := map[string][]fleetResult{}
		var trials sync.WaitGroup
		for system, join := range systems {
			own := make([]fleetResult, fleets)
			results[system] = own
			for i := range fleets {
				// The faults are spread evenly over the 2 s between client-go's renewals.
				trials.Go(func() { own[i] = measureFleet(b, s, join, time.Duration(i)*2*time.Second/fleets) })
				time.Sleep(100 * time.Millisecond)
			}
		}
		trials.Wait()
		for system, own := range results {
			var failovers, handovers, rates []float64
			var rodeOut, overlapped float64
			for _, r := range own {
				failovers, handovers, rates = append(failovers, r.failover), append(handovers, r.handover), append(rates, r.rate)
				rodeOut, overlapped = rodeOut+r.rodeOut, overlapped+r.overlapped
			}
			b.ReportMetric(median(failovers), system+"-failover-s")
			b.ReportMetric(slices.Min(failovers), system+"-least-failover-s")
			b.ReportMetric(slices.Max(failovers), system+"-most-failover-s")
			b.ReportMetric(median(handovers)*1000, system+"-handover-ms")
			b.ReportMetric(median(rates), system+"-requests/s")
			b.ReportMetric(rodeOut, system+"-rode-out-8s")
			b.ReportMetric(overlapped, system+"-overlapped")
		}
	}
	b.ReportMetric(0, "ns/op")
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// measureFleet counts requests, then stops a leader, cuts one off for 8 s, and cuts one off for good.
// Each candidate that goes is replaced.
func measureFleet(b *testing.B, s apiServer, join joiner, phase time.Duration) (result fleetResult) {
	const steady, outage = 16 * time.Second, 8 * time.Second
	var sent traffic
	g, links, stops := newGroup(b, s.backend()), map[string]*testserver.Proxy{}, map[string]func(){}
	add := func() {
		name := fmt.Sprint("n", len(links))
		links[name] = testserver.NewProxy(b, s.Address)
		stops[name] = join(g, name, sent.count(s.config(links[name].Address, testserver.Admin)))
	}
	for range 3 {
		add()
	}
	term := g.next()
	g.stays(term, 2*time.Second+phase)
	sent.requests.Store(0)
	g.stays(term, steady)
	result.rate = float64(sent.requests.Load()) / steady.Seconds()

	start := time.Now()
	stops[term.name]()
	term = g.next()
	result.handover = term.began.Sub(start).Seconds()
	add()

	g.stays(term, 4*time.Second+phase)
	links[term.name].Cut()
	time.Sleep(outage)
	links[term.name].Heal()
	if time.Sleep(6 * time.Second); term.ctx.Err() == nil {
		result.rodeOut = 1
	} else {
		term = g.next()
		add()
		g.stays(term, 4*time.Second+phase)
	}

	links[term.name].Cut()
	start = time.Now()
	result.failover = g.next().began.Sub(start).Seconds()
	g.mu.Lock()
	result.overlapped = min(1, float64(g.clientGoOverlaps))
	g.mu.Unlock()
	links[term.name].Heal()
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
		measureIdle(b, counted, func() (requests float64) {
			for _, t := range replicas {
				requests += float64(t.requests.Load())
			}
			return requests
		})
		var most int64
		for _, t := range replicas {
			most = max(most, t.mostWatches.Load())
		}
		b.ReportMetric(float64(most), "most-watches")
	})
	b.Run("etcd", func(b *testing.B) {
		server := testserver.StartEtcd(b, testserver.EtcdOptions{Volatile: true})
		measureIdle(b, etcdBackend(server), func() float64 { return etcdMetric(b, server, "grpc_server_msg_received_total") })
		b.ReportMetric(etcdMetric(b, server, "etcd_debugging_mvcc_watcher_total")/idleReplicas, "watches")
	})
	b.Run("postgres", func(b *testing.B) {
		server := testserver.StartPostgres(b)
		measureIdle(b, postgresBackend(server.Address), func() float64 {
			transactions, err := strconv.ParseFloat(server.Query(b, "SELECT sum(xact_commit + xact_rollback) FROM pg_stat_database"), 64)
			must(b, err)
			return transactions
		})
	})
}

const idleReplicas = 20

func measureIdle(b *testing.B, server backend, requests func() float64) {
	const shards, span = 1024, 20 * time.Second
	server.lease = 0
	for b.Loop() {
		g, start := newGroup(b, server), time.Now()
		for i := range idleReplicas {
			g.standIn(g.start(fmt.Sprint("n", i)), "orders", shards)
		}
		eventually(b, "every shard has an owner", func() bool { return len(g.owners("orders")) == shards })
		b.ReportMetric(time.Since(start).Seconds(), "first-start-s")
		time.Sleep(10 * time.Second)
		before := requests()
		time.Sleep(span)
		b.ReportMetric((requests()-before)/span.Seconds(), "requests/s")
		b.ReportMetric(float64(len(g.terms)), "terms")
	}
	b.ReportMetric(0, "ns/op")
}

// etcdMetric sums one of the server's metrics over its labels.
func etcdMetric(b *testing.B, server *testserver.Etcd, name string) (sum float64) {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, server.Members[0].Endpoint+"/metrics", nil)
	must(b, err)
	response, err := http.DefaultClient.Do(request)
	must(b, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	must(b, err)
	for _, match := range regexp.MustCompile(`(?m)^`+name+`(?:\{.*\})? (\S+)$`).FindAllSubmatch(page, -1) {
		value, err := strconv.ParseFloat(string(match[1]), 64)
		must(b, err)
		sum += value
	}
	return sum
}
