apiVersion: v1
kind: Namespace
metadata:
  labels:
    platform.example.com/environment: test
    pod-security.kubernetes.io/enforce: baseline
  name: shop
  annotations:
    krm-expand.dev/parent: Project.platform.example.com/shop
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: project
  namespace: shop
  annotations:
    krm-expand.dev/parent: Project.platform.example.com/shop
spec:
  hard:
    requests.cpu: "4"
    requests.memory: 8Gi
    limits.memory: 16Gi
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: project
  namespace: shop
  annotations:
    krm-expand.dev/parent: Project.platform.example.com/shop
spec:
  podSelector: {}
  ingress:
  - from:
    - namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values:
          - ingress
          - search
          - shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: project-edit
  namespace: shop
  annotations:
    krm-expand.dev/parent: Project.platform.example.com/shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: edit
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: shop-team
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: project-view
  namespace: shop
  annotations:
    krm-expand.dev/parent: Project.platform.example.com/shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: view
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: support
---
apiVersion: s3.services.k8s.aws/v1alpha1
kind: Bucket
metadata:
  name: logs
  namespace: shop
  annotations:
    services.k8s.aws/deletion-policy: retain
    krm-expand.dev/protect: "true"
    krm-expand.dev/parent: Project.platform.example.com/shop
spec:
  name: acme-test-shop-logs
  publicAccessBlock:
    blockPublicACLs: true
    blockPublicPolicy: true
    ignorePublicACLs: true
    restrictPublicBuckets: true
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: logs-bucket
  namespace: shop
  labels:
    app.kubernetes.io/name: logs
  annotations:
    krm-expand.dev/parent: Project.platform.example.com/shop
data:
  BUCKET_NAME: acme-test-shop-logs
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: project-shop
  namespace: flux-system
  annotations:
    krm-expand.dev/parent: Project.platform.example.com/shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: project-cluster-admin
  namespace: shop
  annotations:
    krm-expand.dev/parent: Project.platform.example.com/shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
- kind: ServiceAccount
  name: project-shop
  namespace: flux-system
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: project-shop
  namespace: flux-system
  annotations:
    krm-expand.dev/parent: Project.platform.example.com/shop
spec:
  interval: 10m
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: flux-system
  path: ./projects/shop/project-resources
  prune: true
  serviceAccountName: project-shop
  targetNamespace: shop
  dependsOn:
  - name: infrastructure
  decryption:
    provider: sops
    secretRef:
      name: sops-age
  postBuild:
    substitute:
      environment: test
