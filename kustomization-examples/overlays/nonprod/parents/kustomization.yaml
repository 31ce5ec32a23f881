apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: example.com/v1
      kind: Site
      metadata:
        name: shop
      spec:
        public: true
        replicas: 1
