apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - images.yaml
  - payments.sops.yaml
  - storefront.yaml
# A WebService has no field for a Secret, so the team patches the Deployment that it expands into.
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: storefront
      spec:
        template:
          spec:
            containers:
              - name: app
                envFrom:
                  - secretRef:
                      name: payments
