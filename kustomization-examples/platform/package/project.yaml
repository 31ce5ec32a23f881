apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  name: project
spec:
  schema:
    group: platform.example.com
    apiVersion: v1
    kind: Project
    scope: Cluster
    description: A team's namespace, with its quota, access, network policy and Flux Kustomization.
    spec:
      owners: '[]string | required=true minItems=1 uniqueItems=true description="Groups that may edit."'
      viewers: '[]string | default=[] uniqueItems=true description="Groups that may look."'
      quota:
        cpu: string | default=4 validation="isQuantity(self)" maxLength=16
        memory: string | default=8Gi validation="isQuantity(self)" maxLength=16
      allowFrom: '[]string | default=[] description="Other projects whose pods may connect."'
      buckets: '[]string | default=[] uniqueItems=true description="Each becomes a Bucket."'
  starlark:
    file: project.star
  childKinds:
    - {apiVersion: v1, kind: Namespace}
    - {apiVersion: v1, kind: ResourceQuota}
    - {apiVersion: v1, kind: ServiceAccount}
    - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding}
    - {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization}
    - {apiVersion: platform.example.com/v1, kind: Bucket}
