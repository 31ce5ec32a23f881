apiVersion: krm-expand.dev/v1alpha1
kind: ExpandConfig
metadata:
  name: nonprod
  annotations:
    config.kubernetes.io/local-config: "true" # Flux does not apply this file.
spec:
  paths: [../../releases/next, ../../policies]
  values:
    company: acme
    environment: nonprod
    domain: nonprod.example.com
