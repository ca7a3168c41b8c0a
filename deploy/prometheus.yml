# Scrapes one feedskew process on this machine: `make prometheus`.
global:
  scrape_interval: 5s

scrape_configs:
  - job_name: feedskew
    static_configs:
      - targets: ["127.0.0.1:9753"]
