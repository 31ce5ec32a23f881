apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: platform
  namespace: flux-system
spec:
  interval: 1m
  url: https://git.example.com/acme/platform
  ref:
    branch: nonprod
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: platform
  namespace: flux-system
spec:
  interval: 10m
  sourceRef:
    kind: GitRepository
    name: platform
  path: ./
  prune: true
  patches:
    - target:
        kind: Ingress
      patch: |
        - {op: add, path: /spec/ingressClassName, value: nonprod-1}
  postBuild:
    substitute:
      cluster_name: nonprod-1
