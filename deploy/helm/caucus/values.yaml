# The image, such as registry.example/caucus:1. deploy/image builds it.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The Secret whose key "secret" holds the output of 'caucus keygen'. The chart does not make one, since
# a chart that is rendered again would make another, and lock every member and client out.
secretName: ""

# Three members survive the loss of one, and five the loss of two. A change of this number must go
# together with 'caucus member add' or 'caucus member remove'.
members: 3

# The name that clients give as --cluster.
cluster: caucus
# The DNS domain of the Kubernetes cluster.
clusterDomain: cluster.local
# Further flags of 'caucus serve'.
extraArgs: []

storage:
  size: 1Gi
  # Empty means the cluster's default.
  className: ""

# There is no limit on CPU, since a member that is throttled answers late.
resources:
  requests:
    cpu: 100m
    memory: 128Mi

# Two members on one node would fail together. Turn this off only for a trial on fewer nodes than members.
oneMemberPerNode: true
priorityClassName: ""
nodeSelector: {}
tolerations: []
podAnnotations: {}

# The members never call the API server. Programs that use '--engine kube' do, and these service accounts
# of theirs get the API server's priority level for leader election, so that a flood of other requests
# does not cost them their terms. Each entry is {namespace: ..., name: ...}.
flowSchema:
  serviceAccounts: []
