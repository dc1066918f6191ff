# Run with: promtool test rules alerts_test.yml
# Each check lists every alert that fires, so it also fails if another fires by mistake.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy cluster with one failover of 64 shards, a node's restart and planned moves is quiet
    interval: 1m
    input_series:
      - &other_up {series: 'up{caucus_cluster="other", job="caucus", instance="z"}', values: 1x60}
      - &other_connected {series: 'caucus_connected{caucus_cluster="other", job="caucus", instance="z"}', values: 1x60}
      - &other_leader {series: 'caucus_has_leader{caucus_cluster="other", job="caucus", instance="z"}', values: 1x60}
      - &other_info {series: 'caucus_info{caucus_cluster="other", job="caucus", instance="z", election="default"}', values: 1x60}
      - {series: 'up{caucus_cluster="x", job="caucus", instance="a"}', values: 1x60}
      - {series: 'caucus_healthy{caucus_cluster="x", job="caucus", instance="a"}', values: 1x60}
      - {series: 'caucus_shards_unowned{caucus_cluster="x", job="caucus", instance="a"}', values: 0 0 64 0x57}
      - {series: 'caucus_leader_changes_total{caucus_cluster="x", job="caucus", instance="a", cause="failover"}', values: 0x5 64x5 0x50}
      - {series: 'caucus_leader_changes_total{caucus_cluster="x", job="caucus", instance="a", cause="transfer"}', values: 0+1x60}
      - {series: 'caucus_restarts_total{caucus_cluster="x", job="caucus", instance="a"}', values: 0x5 1x55}
      - {series: 'caucus_peer_relayed{caucus_cluster="x", job="caucus", instance="a", peer="b"}', values: 0x60}
      - {series: 'caucus_nodes_drained{caucus_cluster="x", job="caucus", instance="a"}', values: 1x60}
      - {series: 'caucus_cron_jobs_late{caucus_cluster="x", job="caucus", instance="a"}', values: 0x60}
    promql_expr_test:
      - {eval_time: 3m, exp_samples: [], expr: &firing 'group by (alertname, caucus_cluster, election, instance, peer, cron_job) (ALERTS{alertstate="firing"})'}
      - {eval_time: 15m, exp_samples: [], expr: *firing }
      - {eval_time: 50m, exp_samples: [], expr: *firing }

  - name: nothing is scraped
    interval: 1m
    input_series:
      - {series: 'up{job="node"}', values: 1x10}
    promql_expr_test:
      - {eval_time: 4m, exp_samples: [], expr: *firing }
      - {eval_time: 6m, exp_samples: [{labels: '{alertname="CaucusNotScraped"}', value: 1}], expr: *firing }

  - name: every node is down, beside a healthy cluster
    interval: 1m
    input_series:
      - *other_up
      - *other_connected
      - *other_leader
      - *other_info
      - {series: 'up{caucus_cluster="x", job="caucus", instance="a"}', values: 1 1 0x20}
      - {series: 'up{caucus_cluster="x", job="caucus", instance="b"}', values: 1 1 0x20}
    promql_expr_test:
      - {eval_time: 2m, exp_samples: [], expr: *firing }
      - {eval_time: 10m, exp_samples: [{labels: '{alertname="CaucusClusterDown", caucus_cluster="x"}', value: 1}], expr: *firing }

  - name: every target has left service discovery
    interval: 1m
    input_series:
      - *other_up
      - {series: 'up{caucus_cluster="x", job="caucus", instance="a"}', values: 1 1 stale}
    promql_expr_test:
      - {eval_time: 10m, exp_samples: [{labels: '{alertname="CaucusClusterDown", caucus_cluster="x"}', value: 1}], expr: *firing }

  - name: one node is down
    interval: 1m
    input_series:
      - *other_up
      - {series: 'up{caucus_cluster="x", job="caucus", instance="a"}', values: 1x20}
      - {series: 'up{caucus_cluster="x", job="caucus", instance="b"}', values: 0x20}
    promql_expr_test:
      - {eval_time: 4m, exp_samples: [], expr: *firing }
      - {eval_time: 6m, exp_samples: [{labels: '{alertname="CaucusNodeDown", caucus_cluster="x", instance="b"}', value: 1}], expr: *firing }

  - name: no majority, beside a cluster that has one
    interval: 1m
    input_series:
      - *other_up
      - *other_connected
      - *other_leader
      - *other_info
      - {series: 'caucus_connected{caucus_cluster="x", job="caucus", instance="a"}', values: 0x20}
    promql_expr_test:
      - {eval_time: 10m, exp_samples: [{labels: '{alertname="CaucusNoMajority", caucus_cluster="x"}', value: 1}], expr: *firing }

  - name: one node is cut off and knows no leader
    interval: 1m
    input_series:
      - *other_up
      - {series: 'caucus_connected{caucus_cluster="x", job="caucus", instance="a"}', values: 0x20}
      - {series: 'caucus_connected{caucus_cluster="x", job="caucus", instance="b"}', values: 1x20}
      - {series: 'caucus_has_leader{caucus_cluster="x", job="caucus", instance="a"}', values: 0x20}
      - {series: 'caucus_has_leader{caucus_cluster="x", job="caucus", instance="b"}', values: 1x20}
      - {series: 'caucus_info{caucus_cluster="x", job="caucus", instance="a", election="default"}', values: 1x20}
      - {series: 'caucus_info{caucus_cluster="x", job="caucus", instance="b", election="default"}', values: 1x20}
    promql_expr_test:
      - {eval_time: 10m, exp_samples: [{labels: '{alertname="CaucusNodeDisconnected", caucus_cluster="x", instance="a"}', value: 1}], expr: *firing }

  - name: no leader, beside another election and another cluster that have one
    interval: 1m
    input_series:
      - *other_up
      - *other_connected
      - *other_leader
      - *other_info
      - {series: 'caucus_has_leader{caucus_cluster="x", job="caucus", instance="a"}', values: 0x20}
      - {series: 'caucus_info{caucus_cluster="x", job="caucus", instance="a", election="default"}', values: 1x20}
      - {series: 'caucus_has_leader{caucus_cluster="x", job="caucus", instance="b"}', values: 1x20}
      - {series: 'caucus_info{caucus_cluster="x", job="caucus", instance="b", election="billing"}', values: 1x20}
    promql_expr_test:
      - {eval_time: 0m, exp_samples: [], expr: *firing }
      - {eval_time: 2m, exp_samples: [{labels: '{alertname="CaucusNoLeader", caucus_cluster="x", election="default"}', value: 1}], expr: *firing }

  - name: shards stay unowned
    interval: 1m
    input_series:
      - *other_up
      - {series: 'caucus_shards_unowned{caucus_cluster="x", job="caucus", instance="a"}', values: 3x20}
    promql_expr_test:
      - {eval_time: 1m, exp_samples: [], expr: *firing }
      - {eval_time: 3m, exp_samples: [{labels: '{alertname="CaucusShardsUnowned", caucus_cluster="x"}', value: 1}], expr: *firing }

  - name: a node is unhealthy
    interval: 1m
    input_series:
      - *other_up
      - {series: 'caucus_healthy{caucus_cluster="x", job="caucus", instance="a"}', values: 0x20}
    promql_expr_test:
      - {eval_time: 4m, exp_samples: [], expr: *firing }
      - {eval_time: 6m, exp_samples: [{labels: '{alertname="CaucusNodeUnhealthy", caucus_cluster="x", instance="a"}', value: 1}], expr: *firing }

  - name: a link is relayed
    interval: 1m
    input_series:
      - *other_up
      - {series: 'caucus_peer_relayed{caucus_cluster="x", job="caucus", instance="a", peer="b"}', values: 1x20}
    promql_expr_test:
      - {eval_time: 14m, exp_samples: [], expr: *firing }
      - {eval_time: 16m, exp_samples: [{labels: '{alertname="CaucusLinkRelayed", caucus_cluster="x", instance="a", peer="b"}', value: 1}], expr: *firing }

  - name: the fourth failover fires, and the alert ends
    interval: 1m
    input_series:
      - *other_up
      - {series: 'caucus_leader_changes_total{caucus_cluster="x", job="caucus", instance="a", cause="failover"}', values: 0 1 2 3 3 4x55}
    promql_expr_test:
      - {eval_time: 4m, exp_samples: [], expr: *firing }
      - {eval_time: 5m, exp_samples: [{labels: '{alertname="CaucusFrequentFailovers", caucus_cluster="x"}', value: 1}], expr: *firing }
      - {eval_time: 40m, exp_samples: [], expr: *firing }

  - name: a command keeps ending, on whichever host leads
    interval: 1m
    input_series:
      - *other_up
      - {series: 'caucus_restarts_total{caucus_cluster="x", job="caucus", instance="a"}', values: 0x15 1 2 3x20}
      - {series: 'caucus_restarts_total{caucus_cluster="x", job="caucus", instance="b"}', values: 0x18 1 2 3x20}
    promql_expr_test:
      - {eval_time: 19m, exp_samples: [], expr: *firing }
      - {eval_time: 22m, exp_samples: [{labels: '{alertname="CaucusCommandRestarting", caucus_cluster="x"}', value: 1}], expr: *firing }

  - name: a drain lasts a day
    interval: 1m
    input_series:
      - {series: 'up{caucus_cluster="x", job="caucus", instance="a"}', values: 1x1500}
      - {series: 'caucus_nodes_drained{caucus_cluster="x", job="caucus", instance="a"}', values: 1x1500}
    promql_expr_test:
      - {eval_time: 23h, exp_samples: [], expr: *firing }
      - {eval_time: 25h, exp_samples: [{labels: '{alertname="CaucusDrainForgotten", caucus_cluster="x"}', value: 1}], expr: *firing }

  - name: a scheduled job fails
    interval: 1m
    input_series:
      - *other_up
      - {series: 'caucus_cron_job_failing{caucus_cluster="x", job="caucus", instance="a", cron_job="backup"}', values: 1x3 stale}
    promql_expr_test:
      - {eval_time: 2m, exp_samples: [{labels: '{alertname="CaucusCronJobFailing", caucus_cluster="x", cron_job="backup"}', value: 1}], expr: *firing }
      - {eval_time: 5m, exp_samples: [], expr: *firing }

  - name: scheduled jobs are late
    interval: 1m
    input_series:
      - *other_up
      - {series: 'caucus_cron_jobs_late{caucus_cluster="x", job="caucus", instance="a"}', values: 2x20}
    promql_expr_test:
      - {eval_time: 4m, exp_samples: [], expr: *firing }
      - {eval_time: 6m, exp_samples: [{labels: '{alertname="CaucusCronJobsLate", caucus_cluster="x"}', value: 1}], expr: *firing }
