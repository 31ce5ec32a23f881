# The base holds parents and does not expand them, so that each overlay can still patch them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - definition.yaml
  - shop.yaml
configMapGenerator:
  - name: shop-settings
    literals:
      - CURRENCY=EUR
