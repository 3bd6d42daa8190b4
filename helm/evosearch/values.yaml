image:
  # Where `make push REGISTRY=...` put evosearch-operator and evosearch-trainer.
  registry: localhost
  # If empty, the chart's appVersion.
  tag: ""
  # Whole references, by digest for example, in place of those that the two values above make.
  operator: ""
  trainer: ""
  # For the operator's own pods.
  pullPolicy: IfNotPresent

# Secrets for those two images, as in [{name: registry}]. They must exist in the operator's namespace and in
# each namespace that runs the bundled trainers.
imagePullSecrets: []

# The namespaces whose searches are served. If empty, all are. With a list, no ClusterRole is made.
namespaces: []

# What a trainer asks for unless its search says otherwise, such as amd.com/gpu or nvidia.com/mig-1g.10gb.
gpuResource: nvidia.com/gpu

# What every trainer gets, unless its search says otherwise. An empty value sets nothing.
trainerDefaults:
  # The Kueue LocalQueue of its Jobs, which each served namespace must have. A search may name another in its
  # label kueue.x-k8s.io/queue-name.
  queue: ""
  # Of its pods, unless `trainer.jobTemplate` names one.
  priorityClassName: ""
  # Likewise. Where the default runtime mounts no GPU driver, as on k3s, this is usually nvidia.
  runtimeClassName: ""
  # Added to those of `trainer.jobTemplate`, as in [{key: nvidia.com/gpu, operator: Exists}].
  tolerations: []
  # For a search without `trainer.timeout`, such as 12h.
  timeout: ""
  # The PersistentVolumeClaim for a search without `trainer.output`, so that its winner's files are kept. Each
  # served namespace must have a claim of this name, which all of its trainers' nodes can mount at once.
  outputClaim: ""

# One replica acts and the others stand by. Trainers go on while none acts.
replicas: 1

# DEBUG, INFO, WARNING or ERROR.
logLevel: INFO

crds:
  # The CRDs are upgraded with the release and kept when it is uninstalled. Set this to false where an
  # administrator or another release owns them.
  install: true

userRoles:
  # Roles for people: RELEASE-view reads searches and RELEASE-edit also writes them. They are ClusterRoles, or
  # with `namespaces` Roles in each. Whoever may write a search can run any pod in its namespace.
  create: true
  # Adds the ClusterRoles to Kubernetes' own view, edit and admin.
  aggregate: true

monitoring:
  # Serves /metrics, /healthz and /readyz.
  port: 8080
  # Needs the Prometheus Operator.
  serviceMonitor:
    enabled: false
    interval: 30s
    # What your Prometheus selects by, such as {release: kube-prometheus-stack}.
    labels: {}
  # Alerts on what the ServiceMonitor scrapes.
  prometheusRule:
    enabled: false
    labels: {}
    # How long an open search may wait with no trainer running.
    stalledFor: 30m
    # How long it may train with no trainer beginning or ending. Set it above your longest training.
    silentHours: 24
    # The share of the last hour's individuals that may fail.
    failureShare: 0.25
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    # If empty, the release's.
    namespace: ""
    labels: {grafana_dashboard: "1"}
    annotations: {}

# The rest is for the operator's pods. A search sets its trainers' in `trainer.jobTemplate`.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
# If empty, replicas prefer different nodes.
affinity: {}
priorityClassName: ""
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
