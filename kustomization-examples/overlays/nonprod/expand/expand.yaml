apiVersion: krm-expand.dev/v1alpha1
kind: ExpandConfig
metadata:
  name: expand
  annotations:
    config.kubernetes.io/function: |
      exec:
        path: krm-expand
spec:
  values:
    domain: nonprod.example.com
