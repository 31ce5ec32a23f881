# Copy this folder into your repository, and list it under `components:`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
transformers:
  - expand.yaml
