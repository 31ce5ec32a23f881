# The cluster prod adds this Component to the folder above.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: storefront.yaml
