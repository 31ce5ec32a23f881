apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
transformers:
  - expand.yaml
resources:
  - batch-job.yaml
  - bucket.yaml
  - common.yaml
  - dev-container.yaml
  - fsx-file-system.yaml
  - keycloak-client.yaml
  - keycloak-realm.yaml
  - project.yaml
  - web-service.yaml
  - web-service-v1.yaml
# A function in a container sees no files, so Starlark modules travel in a ConfigMap.
configMapGenerator:
  - name: platform-modules
    files:
      - dev-container.star
      - fsx.star
      - keycloak.star
      - project.star
      - lib/objects.star
    options:
      labels:
        krm-expand.dev/modules: "true"
