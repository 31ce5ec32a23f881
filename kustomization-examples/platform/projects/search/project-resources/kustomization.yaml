apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - query.yaml
# This project is the canary: it takes the next version of the package in every cluster.
components:
  - ../../../releases/next
