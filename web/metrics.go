package web

import (
	"math"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/caucus/caucus"
)

// maxScrapes keeps a flood of scrapes, each far dearer than any other request, off the processors.
const maxScrapes = 8

func metricsHandler(node Node, status *sharedStatus) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		unchecked(func(out chan<- prometheus.Metric) {
			metrics, status := metrics(out), status.get().Status
			metrics.ofTerm(node.Term())
			metrics.ofCluster(status)
			metrics.ofLinks(status)
		}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes, DisableCompression: true})
}

// unchecked is a collector that declares nothing beforehand, since its series come and go with
// leaders and peers.
type unchecked func(chan<- prometheus.Metric)

func (unchecked) Describe(chan<- *prometheus.Desc)       {}
func (u unchecked) Collect(out chan<- prometheus.Metric) { u(out) }

type metrics chan<- prometheus.Metric

func (m metrics) ofTerm(term *caucus.Term) {
	var margin time.Duration
	if term != nil {
		margin = term.Remaining()
	}
	m.gauge("caucus_is_leader", "1 if this node holds the lease.", oneIf(margin > 0), nil)
	m.gauge("caucus_lease_margin_seconds", "How long this node's lease lasts if not renewed; 0 unless it leads.", margin.Seconds(), nil)
}

func (m metrics) ofCluster(status caucus.Status) {
	m.gauge("caucus_has_leader", "1 if this node knows of a leader.", oneIf(status.Leader != ""), nil)
	m.gauge("caucus_ready", "1 if there is a leader and every member is a live voter.", oneIf(status.Ready), nil)
	m.gauge("caucus_lease_length_seconds", "The lease's current length.", seconds(status.Lease), nil)
	if status.Leader != "" {
		m.gauge("caucus_leader_info", "Who leads, as far as this node knows.", 1, prometheus.Labels{"leader": status.Leader})
		m.gauge("caucus_token", "The leader's fencing token.", float64(status.Token), nil)
	}
	// Every cause starts at 0, or increase() would miss its first change.
	for _, cause := range []caucus.Cause{
		caucus.CauseElected, caucus.CauseFailover, caucus.CauseResigned, caucus.CauseHealth,
		caucus.CauseTransfer, caucus.CausePriority, caucus.CauseLatency,
	} {
		m.add(prometheus.CounterValue, "caucus_leader_changes_total", "Terms that this node has heard of, by why they began.",
			float64(status.Changes[cause]), prometheus.Labels{"cause": string(cause)})
	}
}

func (m metrics) ofLinks(status caucus.Status) {
	for _, link := range status.Links {
		peer := link.To
		if peer == status.Node {
			peer = link.From
		} else if link.From != status.Node {
			continue
		}
		labels := prometheus.Labels{"peer": peer}
		m.gauge("caucus_peer_reachable", "1 if any path leads to the peer.", oneIf(link.State != caucus.LinkDead), labels)
		m.gauge("caucus_peer_relayed", "1 if that path goes through other members.", oneIf(link.State == caucus.LinkRelayed), labels)
		if link.RTT > 0 {
			m.gauge("caucus_peer_round_trip_seconds", "The smoothed round trip to the peer.", seconds(link.RTT), labels)
		}
	}
}

func (m metrics) gauge(name, help string, value float64, labels prometheus.Labels) {
	m.add(prometheus.GaugeValue, name, help, value, labels)
}

func (m metrics) add(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
	desc := prometheus.NewDesc(name, help, nil, labels)
	metric, err := prometheus.NewConstMetric(desc, kind, value)
	if err != nil { // a leader's name may come from an engine's record, which others write too
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	m <- metric
}

func seconds(ms caucus.Millis) float64 { return math.Round(float64(ms)*1e3) / 1e6 }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
