apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rgd.yaml
  - pool.yaml
transformers:
  - expand.yaml
