apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: projects
  namespace: flux-system
spec:
  interval: 10m
  sourceRef:
    kind: GitRepository
    name: flux-system
  path: ./projects
  prune: true
  dependsOn:
    - name: infrastructure
  # The shop has settings of its own for this cluster.
  patches:
    - target:
        kind: Kustomization
        name: project-shop
      patch: |
        - op: add
          path: /spec/components
          value: [prod]
