apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - resources/definition.yaml
  - resources/hello.yaml
transformers:
  - expand.yaml
