# A whole configuration for a Prometheus on the router's host, or the parts to add to your own.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - evrouter.rules.yml

scrape_configs:
  # EvrouterAbsent looks for this job name.
  - job_name: evrouter
    static_configs:
      # The default EVROUTER_METRICS_ADDRESS, on a CE too. List each router that sets another.
      - targets: ["127.0.0.1:9718"]
