apiVersion: krm-expand.dev/v1alpha1
kind: Package
metadata:
  annotations: {config.kubernetes.io/local-config: "true"}
  name: platform
spec:
  version: 2.0.0
  description: The kinds that projects on this platform may use.
