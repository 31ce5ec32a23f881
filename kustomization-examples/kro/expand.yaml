# Needs krm-expand on PATH, and `kustomize build --enable-alpha-plugins --enable-exec`.
apiVersion: krm-expand.dev/v1alpha1
kind: ExpandConfig
metadata:
  name: expand
  annotations:
    config.kubernetes.io/function: |
      exec:
        path: krm-expand
