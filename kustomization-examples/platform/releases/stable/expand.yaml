# With no spec of its own, the function takes its values from an ExpandConfig among the resources.
apiVersion: krm-expand.dev/v1alpha1
kind: ExpandConfig
metadata:
  name: expand
  annotations:
    config.kubernetes.io/local-config: "true"
    config.kubernetes.io/function: |
      exec:
        path: krm-expand
