apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../projects
  - values.yaml
components:
  - vendor/platform
# Patches come last, and see the children.
replicas:
  - name: storefront
    count: 1
