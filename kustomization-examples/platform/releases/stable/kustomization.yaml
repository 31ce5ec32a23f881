apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
metadata:
  name: platform
  annotations:
    config.kubernetes.io/local-config: "true"
resources:
- definitions.yaml
transformers:
- expand.yaml
