apiVersion: krm-expand.dev/v1alpha1
kind: ExpandConfig
metadata:
  name: prod
  annotations:
    config.kubernetes.io/local-config: "true" # Flux does not apply this file.
spec:
  paths: [../../releases/stable, ../../policies]
  values:
    company: acme
    environment: prod
    domain: example.com
