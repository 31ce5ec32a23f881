apiVersion: krm-expand.dev/v1alpha1
kind: ExpandConfig
metadata:
  name: expand
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  values: {}
