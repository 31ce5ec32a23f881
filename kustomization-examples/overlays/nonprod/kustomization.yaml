apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
components:
  - parents # 1. Patches to parents.
  - expand # 2. Parents become children.
# 3. Everything below applies to the children.
namespace: nonprod
images:
  - name: registry.example.com/shop
    newTag: 1.5.0-rc.1
