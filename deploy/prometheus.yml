# What the Prometheus of compose.yaml scrapes.
scrape_configs:
  - job_name: posenc
    scrape_interval: 5s
    static_configs:
      - targets: ["posenc:9464"]
