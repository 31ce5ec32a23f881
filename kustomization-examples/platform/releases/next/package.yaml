apiVersion: krm-expand.dev/v1alpha1
kind: Package
metadata:
  annotations: {config.kubernetes.io/local-config: "true"}
  name: platform
spec:
  version: 2.1.0-rc.1
  description: The kinds that projects on this platform may use.
