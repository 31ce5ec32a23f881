apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - search/project.yaml
  - shop/project.yaml
  - wiki/project.yaml
