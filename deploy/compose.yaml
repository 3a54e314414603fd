# One server and a Prometheus, on this machine's loopback alone:
#   docker compose -f deploy/compose.yaml up --build
name: posenc

x-restricted: &restricted
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  posenc:
    <<: *restricted
    build: ..
    image: posenc
    pull_policy: build
    environment:
      # Give it POSENC_TOKEN_FILE instead before you publish the port further.
      POSENC_ALLOW_ANONYMOUS_WRITES: "true"
      POSENC_DRAIN_TIMEOUT: 20s
    stop_grace_period: 25s
    # The server takes its memory budget from this.
    mem_limit: 2g
    ports: ["127.0.0.1:50051:50051"]
    volumes: ["store:/var/lib/posenc"]

  prometheus:
    <<: *restricted
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - metrics:/prometheus

volumes:
  store:
  metrics:
