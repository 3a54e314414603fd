# One server and a Prometheus, on this machine's loopback alone:
#   docker compose -f deploy/compose.yaml up --build
# With --profile s3 before `up`, a second server on port 50052 keeps its store in SeaweedFS.
name: posenc

x-restricted: &restricted
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

# No port of the object store is published.
x-credentials: &credentials
  AWS_ACCESS_KEY_ID: posenc
  AWS_SECRET_ACCESS_KEY: only-for-this-machine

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
      POSENC_HTTP_LISTEN: 0.0.0.0:8080
    stop_grace_period: 25s
    # The server takes its memory budget from this.
    mem_limit: 2g
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080"]
    volumes: ["store:/var/lib/posenc"]

  posenc-s3:
    <<: *restricted
    profiles: [s3]
    image: posenc
    pull_policy: never
    depends_on:
      posenc: {condition: service_started} # It builds the image.
      make-bucket: {condition: service_completed_successfully}
    environment:
      <<: *credentials
      AWS_ENDPOINT_URL: http://objects:8333
      AWS_REGION: us-east-1
      AWS_EC2_METADATA_DISABLED: "true"
      POSENC_STORE: s3://posenc
      POSENC_ALLOW_ANONYMOUS_WRITES: "true"
    stop_grace_period: 25s
    mem_limit: 2g
    ports: ["127.0.0.1:50052:50051"]

  objects:
    profiles: [s3]
    image: &seaweedfs chrislusf/seaweedfs:4.18
    command: [server, -s3, -dir=/data, -ip=objects, -ip.bind=0.0.0.0, -master.telemetry=false]
    environment: *credentials
    restart: unless-stopped
    volumes: ["objects:/data"]

  make-bucket:
    profiles: [s3]
    image: *seaweedfs
    depends_on: [objects]
    entrypoint: [sh, -c]
    command:
      - >-
        until printf 's3.bucket.create -name posenc\ns3.bucket.list\n' |
        weed shell -master objects:9333 -filer objects:8888 | grep 'posenc.*size'; do sleep 1; done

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
  objects:
  metrics:
