# Adds `krm-expand sidecar` to kustomize-controller's pod. Copy this folder into your `flux-system` folder, list it
# under `components:` there, and name your image under `images:`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: sidecar.yaml
    target:
      kind: Deployment
      name: kustomize-controller
