apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: projects
  namespace: flux-system
spec:
  interval: 10m
  sourceRef:
    kind: ExternalArtifact
    name: expanded
  path: ./projects
  prune: true
  dependsOn:
    - name: infrastructure
  # Each Project's own Kustomization must read the hydrated source too.
  patches:
    - target:
        kind: Kustomization
      patch: |
        - op: replace
          path: /spec/sourceRef
          value: {kind: ExternalArtifact, name: expanded}
