apiVersion: source.toolkit.fluxcd.io/v1
kind: ExternalArtifact
metadata:
  name: expanded
  namespace: flux-system
  annotations:
    krm-expand.dev/cluster: clusters/dev
spec:
  sourceRef:
    kind: GitRepository
    name: flux-system
