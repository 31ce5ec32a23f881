resources:
  - gotk-sync.yaml
patches:
  # Flux then applies no part of a commit unless the sidecar has accepted all of it.
  - target:
      kind: Kustomization
      name: flux-system
    patch: |
      - op: replace
        path: /spec/sourceRef
        value: {kind: ExternalArtifact, name: expanded}
