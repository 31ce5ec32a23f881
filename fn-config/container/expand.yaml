# Needs Docker, the image, and `kustomize build --enable-alpha-plugins`.
apiVersion: krm-expand.dev/v1alpha1
kind: ExpandConfig
metadata:
  name: expand
  annotations:
    config.kubernetes.io/function: |
      container:
        image: localhost/krm-expand:0.3.0
