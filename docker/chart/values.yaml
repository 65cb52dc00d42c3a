# See docs/guides/deployment.md.

image:
  repository: ""  # where you pushed the image of docker/Dockerfile
  tag: ""  # by default, the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []  # names of Secrets

# Who may log in. `firsthand token NAME` prints a token and its digest.
people: {}
#  alice: sha256:...

# What Alertmanager sends as a bearer token: 16 characters or more.
alertToken: ""
# A Secret whose keys become variables: FIRSTHAND_ALERT_TOKEN, OPENAI_API_KEY, SLACK_BOT_TOKEN...
existingSecret: ""

# firsthand.toml, written as YAML.
config: {}
#  prometheus: {url: "http://prometheus-operated.monitoring:9090"}
#  serve: {url: "https://firsthand.example.com"}
# A Secret with the key firsthand.toml. It replaces the config that this chart would write.
existingConfigSecret: ""

temporal:
  address: ""  # HOST:PORT. By default the pod runs a server of its own, on its loopback
  namespace: default

rbac:
  create: true
  # Lets it read every Secret, to tell which key is missing from one. It keeps only their keys.
  readSecrets: false
  extraRules: []
  #  - {apiGroups: [cert-manager.io], resources: [certificates], verbs: [get, list]}

# With neither of these, it only reads.
fixes:
  namespaces: []  # where it may roll back, restart, scale and evict
  nodes: false  # whether it may cordon and uncordon

serviceAccount:
  create: true
  name: ""  # by default, the release's full name
  annotations: {}

# Runs, approvals, evidence and the audit log.
persistence:
  enabled: true
  size: 5Gi
  storageClass: ""  # by default, the cluster's
  existingClaim: ""

service:
  type: ClusterIP
  port: 8470

resources:
  requests: {cpu: 100m, memory: 512Mi}
  limits: {memory: 2Gi}

extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
