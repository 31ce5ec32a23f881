# Adds the plugin to Argo CD's repo-server. Copy this folder beside the kustomization that installs Argo CD, list it
# under `components:` there, and name your image under `images:`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: krm-expand-plugin
    files: [plugin.yaml]
patches:
  - path: repo-server.yaml
    target:
      kind: Deployment
      name: argocd-repo-server
