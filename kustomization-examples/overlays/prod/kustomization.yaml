apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
components:
  - parents # 1. Patches to parents.
  - expand # 2. Parents become children.
# 3. Everything below applies to the children.
namespace: prod
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: shop
      spec:
        minReadySeconds: 30
