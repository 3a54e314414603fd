# docs/guide/deploy.md is the manual, and docs/reference/server.md explains the server's settings.

image:
  # Required: where you pushed the image that the Dockerfile builds.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  # sha256:..., which takes the tag's place.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Replaces the name of every object, which is otherwise made from the release's.
fullnameOverride: ""

# Ignored when the autoscaler is on.
replicaCount: 2

# The server takes its memory budget and its threads from the limits.
resources:
  requests:
    cpu: 1
    memory: 2Gi
  limits:
    cpu: 2
    memory: 2Gi

# Where learned tables are kept. Every other family needs no store.
store:
  # none:   no learned tables, and any number of replicas.
  # single: a ReadWriteOnce volume, and one replica, which an upgrade interrupts.
  # shared: a ReadWriteMany volume with hard links and rename, and any number.
  # s3:     a bucket, and any number.
  kind: none
  s3:
    # s3://BUCKET/PREFIX
    url: ""
    region: us-east-1
    # For a service other than Amazon's, such as http://minio.storage.svc:9000.
    endpoint: ""
    # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Without one, the pods
    # use the identity of their service account.
    secretName: ""
    # A Secret with ca.crt, if a private authority signed the endpoint's certificate.
    caSecretName: ""
    # The NetworkPolicy peers that hold the bucket. With none, the replicas may reach
    # the endpoint's port at any address.
    peers: []
  # The rest are for a volume.
  # A claim of your own. Otherwise the chart makes one, and keeps it on uninstall.
  existingClaim: ""
  # Mounts the claim read-only, so the replicas serve its tables and change none.
  # An install or upgrade sees for itself that a claim is ReadOnlyMany, but
  # `helm template` cannot.
  readOnly: false
  # By default, the cluster's.
  storageClass: ""
  size: 20Gi

# The identity that the pods show to a bucket.
serviceAccount:
  # An account of your own.
  name: ""
  # Or the annotations of one for the chart to make, such as eks.amazonaws.com/role-arn.
  annotations: {}

tls:
  # A Secret with tls.crt and tls.key. Setting it turns TLS on.
  secretName: ""
  # A Secret with ca.crt. Clients must then show a certificate that it signed.
  clientCaSecretName: ""

auth:
  # A Secret whose key `tokens` has lines of `read TOKEN` or `write TOKEN`.
  tokenSecretName: ""
  # Without tokens, anyone may read, and only this lets anyone change the store.
  allowAnonymousWrites: false

# The explorer, and the calls that only read, over HTTP: see docs/guide/http.md. It has
# the same TLS, tokens and networkPolicy.clients as gRPC.
http:
  enabled: false
  port: 8080

# Tables to build before a replica is ready: each is a GetTableRequest, such as
#   - spec: {sinusoidal: {dim: 512}}
#     positions: {range: {length: 4096}}
#     dtype: DTYPE_FLOAT32
warm: []

# An empty setting keeps the server's default.
server:
  # "[::]" on a cluster with IPv6.
  host: 0.0.0.0
  port: 50051
  # Probes and metrics, always in plain HTTP.
  adminPort: 9464
  memory: ""
  cacheSize: ""
  maxStreams: ""
  threads: ""
  queueTimeout: ""
  stallTimeout: ""
  # Clients look for new replicas when a connection ends, so this bounds how long
  # one stays idle.
  maxConnectionAge: 5m
  logFormat: json
  logLevel: info
  extraArgs: []
  # As in a container's `env`.
  extraEnv: []

# A pod's grace period is the sum of these, and five seconds more.
drain:
  # How long a stopping replica serves on while unready, as its address is withdrawn.
  delaySeconds: 5
  # How long its open streams then have to finish. The rest resume elsewhere.
  timeoutSeconds: 20

# gRPC looks a name up at most every 30 seconds. A quicker rollout could replace
# every replica that a client knows of.
minReadySeconds: 30

# Turning it on in an upgrade leaves one replica until the autoscaler first acts.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  # Of the CPU request.
  targetCpuPercent: 70

# Made when there can be several replicas.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# `clients` and `monitoring` list NetworkPolicy peers, and an empty list admits no one.
networkPolicy:
  enabled: true
  # Who may call the service: by default, this namespace.
  clients:
    - podSelector: {}
  # Who may read the metrics.
  monitoring:
    - podSelector: {}
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  # NetworkPolicy egress rules. The chart adds those for a bucket, and allows nothing
  # else, not even DNS. A sidecar may need more:
  #   - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
  #     ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
  egress: []

# For the Prometheus Operator, which must be installed.
serviceMonitor:
  enabled: false
  interval: 15s
  # What your Prometheus selects ServiceMonitors by.
  labels: {}

# These two meet the restricted Pod Security level.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# By default, the replicas spread over nodes where they can.
topologySpreadConstraints: []
