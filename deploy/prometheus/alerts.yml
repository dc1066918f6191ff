# Each target must have the label caucus_cluster, as in prometheus.yml.
groups:
  - name: caucus
    rules:
      - alert: CaucusNotScraped
        expr: absent(up{caucus_cluster!=""})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No target has the label caucus_cluster, so no other Caucus alert can be trusted."

      # Looking back an hour also catches a cluster whose targets have all left service discovery.
      - alert: CaucusClusterDown
        expr: group by (caucus_cluster) (max_over_time(up{caucus_cluster!=""}[1h])) unless on (caucus_cluster) up == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node of {{ $labels.caucus_cluster }} answers."

      - alert: CaucusNoMajority
        expr: max by (caucus_cluster) (caucus_connected) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node of {{ $labels.caucus_cluster }} reaches a majority of the members, or its engine."

      - alert: CaucusNoLeader
        expr: max by (caucus_cluster, election) (caucus_has_leader * on (job, instance) group_left (election) caucus_info{election!=""}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Election {{ $labels.election }} of {{ $labels.caucus_cluster }} has no leader. caucus status says why."

      - alert: CaucusShardsUnowned
        expr: max by (caucus_cluster) (caucus_shards_unowned) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} shards of {{ $labels.caucus_cluster }} have no owner."

      - alert: CaucusNodeDown
        expr: up{caucus_cluster!=""} == 0 and on (caucus_cluster) up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.caucus_cluster }} does not answer."

      - alert: CaucusNodeDisconnected
        expr: caucus_connected == 0 and on (caucus_cluster) caucus_connected == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is cut off from {{ $labels.caucus_cluster }}. Its /readyz says why."

      - alert: CaucusNodeUnhealthy
        expr: caucus_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.caucus_cluster }} fails its health check."

      - alert: CaucusLinkRelayed
        expr: caucus_peer_relayed == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} reaches {{ $labels.peer }} only through other members."

      # This counts the scrapes at which the counter rose, so one crash counts once, however many shards it moved.
      - alert: CaucusFrequentFailovers
        expr: max by (caucus_cluster) (changes(caucus_leader_changes_total{cause="failover"}[30m]) - resets(caucus_leader_changes_total{cause="failover"}[30m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.caucus_cluster }} has failed over {{ $value }} times in 30 minutes. See caucus history."

      - alert: CaucusCommandRestarting
        expr: sum by (caucus_cluster) (increase(caucus_restarts_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "Commands in {{ $labels.caucus_cluster }} keep ending by themselves."

      - alert: CaucusDrainForgotten
        expr: max by (caucus_cluster) (caucus_nodes_drained) > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.caucus_cluster }} has had a drained node for a day."

      - alert: CaucusCronJobFailing
        expr: max by (caucus_cluster, cron_job) (caucus_cron_job_failing) > 0
        labels: {severity: warning}
        annotations:
          summary: "The last run of {{ $labels.cron_job }} in {{ $labels.caucus_cluster }} failed."

      - alert: CaucusCronJobsLate
        expr: max by (caucus_cluster) (caucus_cron_jobs_late) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} scheduled jobs of {{ $labels.caucus_cluster }} are overdue."
