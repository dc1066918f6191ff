global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: caucus
    static_configs:
      # The rules and the dashboard need this label on each target, since a node that is down cannot name its cluster.
      - labels: {caucus_cluster: billing}
        targets: ["10.0.0.1:7421", "10.0.0.2:7421", "10.0.0.3:7421"]
