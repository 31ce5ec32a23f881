apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../projects
  - values.yaml
components:
  - vendor/platform
# Patches come last, and see the children.
patches:
  - target:
      kind: Deployment
    patch: |
      - {op: add, path: /spec/minReadySeconds, value: 30}
