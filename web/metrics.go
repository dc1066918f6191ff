package web

import (
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/job/cron/jobstate"
)

// maxScrapes keeps a flood of scrapes, each far dearer than any other request, off the processors.
const maxScrapes = 8

// maxJobsNamed keeps the series few when every scheduled job fails at once.
const maxJobsNamed = 20

// overdue is how far past its next run a job that is not running must be to count as late. It allows for
// a failover, and for clocks that differ.
const overdue = 2 * time.Minute

func (s *server) metricsHandler(extra []prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(extra...)
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), unchecked(s.collect))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes, DisableCompression: true})
}

// collect asks no other node, so that scraping thousands of clients costs the members nothing.
func (s *server) collect(out chan<- prometheus.Metric) {
	m, status := metrics(out), s.localStatus()
	leader := caucus.Leadership{Leader: status.Leader, Token: status.Token}
	single := s.own.shards == 1 && status.Shards <= 1 && (s.hasElection || status.Shards == 1)
	if status.Client {
		if status.Ready = status.Connected; single {
			leader = s.leader(s.own)
			status.Ready = status.Connected && leader.Leader != ""
		}
	}
	m.ofNode(status, s.hasElection)
	m.ofTerm(s.anyTerm())
	if single {
		m.ofLeader(leader)
	}
	m.ofLinks(status)
	if !status.Client && status.Connected {
		m.ofCluster(status)
		m.ofJobs(status.Elections)
	}
}

// anyTerm returns one of the node's terms in its own election. They all share one lease.
func (s *server) anyTerm() *caucus.Term {
	about := s.own
	for about.shard = range about.shards {
		if term := s.term(about); term != nil {
			return term
		}
	}
	return nil
}

// unchecked is a collector that declares nothing beforehand, since its series come and go with
// leaders and peers.
type unchecked func(chan<- prometheus.Metric)

func (unchecked) Describe(chan<- *prometheus.Desc)       {}
func (u unchecked) Collect(out chan<- prometheus.Metric) { u(out) }

type metrics chan<- prometheus.Metric

func (m metrics) ofNode(status caucus.Status, hasElection bool) {
	// The cluster's label has a prefix because Prometheus servers often attach one called "cluster".
	info := prometheus.Labels{"caucus_cluster": status.Cluster, "name": status.Node, "election": ""}
	if hasElection {
		info["election"] = status.Election
	}
	m.gauge("caucus_info", "This node's cluster, name and own election.", 1, info)
	m.gauge("caucus_connected", "1 if this node is a voter that has caught up, or else is connected.", oneIf(status.Connected), nil)
	m.gauge("caucus_ready", "1 if every member is a live voter, and this node's election has its leaders.", oneIf(status.Ready), nil)
	m.gauge("caucus_healthy", "1 if this node passes its health check, or has none.", oneIf(status.Healthy), nil)
	m.gauge("caucus_shards_held", "Terms that this node is running, in all elections.", float64(status.Held), nil)
	m.gauge("caucus_lease_length_seconds", "The lease's current length.", seconds(status.Lease), nil)
	// Every cause starts at 0, or increase() would miss its first change.
	for _, cause := range []caucus.Cause{
		caucus.CauseElected, caucus.CauseFailover, caucus.CauseResigned, caucus.CauseHealth, caucus.CauseTransfer,
		caucus.CausePriority, caucus.CauseLatency, caucus.CauseBalance, caucus.CauseDrain,
	} {
		m.add(prometheus.CounterValue, "caucus_leader_changes_total", "Terms that this node has heard of, by why they began.",
			float64(status.Changes[cause]), prometheus.Labels{"cause": string(cause)})
	}
}

func (m metrics) ofTerm(term *caucus.Term) {
	var margin time.Duration
	if term != nil {
		margin = term.Remaining()
	}
	m.gauge("caucus_is_leader", "1 if this node holds the lease.", oneIf(margin > 0), nil)
	m.gauge("caucus_lease_margin_seconds", "How long this node's lease lasts if not renewed; 0 unless it leads.", margin.Seconds(), nil)
}

func (m metrics) ofLeader(leader caucus.Leadership) {
	m.gauge("caucus_has_leader", "1 if this node knows of a leader.", oneIf(leader.Leader != ""), nil)
	if leader.Leader != "" {
		m.gauge("caucus_leader_info", "Who leads, as far as this node knows.", 1, prometheus.Labels{"leader": leader.Leader})
		m.gauge("caucus_token", "The leader's fencing token.", float64(leader.Token), nil)
	}
}

func (m metrics) ofCluster(status caucus.Status) {
	totals := status.Totals
	m.gauge("caucus_elections", "Elections in the cluster.", float64(totals.Elections), nil)
	m.gauge("caucus_shards", "Shards in all elections; a plain election has one.", float64(totals.Shards), nil)
	m.gauge("caucus_shards_unowned", "Shards with no holder, in elections that have candidates.", float64(totals.Unowned), nil)
	m.gauge("caucus_clients", "Nodes that have a session and no vote.", float64(totals.Clients), nil)
	m.gauge("caucus_nodes_unhealthy", "Nodes that fail their health checks.", float64(totals.Unhealthy), nil)
	m.gauge("caucus_nodes_drained", "Names that an operator has drained.", float64(len(status.Drained)), nil)
	m.gauge("caucus_pins", "Elections and shards that a transfer has pinned.", float64(totals.Pins), nil)
	m.gauge("caucus_demotions", "Candidates sent to the back because their work keeps failing.", float64(totals.Demotions), nil)
}

func (m metrics) ofJobs(elections []caucus.ElectionStatus) {
	var jobs, failing, late float64
	for _, e := range elections {
		if e.Job == nil || e.Candidates == 0 { // a job that has left the crontab leaves its last result behind
			continue
		}
		jobs++
		if e.Job.Result != jobstate.Running && !e.Job.NextRun.IsZero() && time.Since(e.Job.NextRun) > overdue {
			late++
		}
		if e.Job.Result == "" || e.Job.Result == jobstate.Succeeded || e.Job.Result == jobstate.Running {
			continue
		}
		if failing++; failing <= maxJobsNamed {
			m.gauge("caucus_cron_job_failing", "1 for each of the first 20 jobs whose last run failed.", 1,
				prometheus.Labels{"cron_job": strings.TrimPrefix(e.Name, jobstate.Prefix)})
		}
	}
	m.gauge("caucus_cron_jobs", "Scheduled jobs that some host stands for.", jobs, nil)
	m.gauge("caucus_cron_jobs_failing", "Jobs whose last run failed, or has no known result.", failing, nil)
	m.gauge("caucus_cron_jobs_late", "Jobs that are not running, two minutes after they were due.", late, nil)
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
