# For `make prometheus`, `make stack` and compose alike. Each puts its own targets.yml, and the
# rules from `feedskew grafana export`, beside a copy of this file.
global:
  scrape_interval: 5s

rule_files: [prometheus-rules.yml]

scrape_configs:
  - job_name: feedskew
    file_sd_configs:
      - files: [targets.yml]
