apiVersion: s3.services.k8s.aws/v1alpha1
kind: Bucket
metadata:
  name: images
  namespace: shop
  annotations:
    services.k8s.aws/deletion-policy: retain
    krm-expand.dev/protect: "true"
    krm-expand.dev/parent: Bucket.platform.example.com/images
spec:
  name: acme-test-shop-images
  publicAccessBlock:
    blockPublicACLs: true
    blockPublicPolicy: true
    ignorePublicACLs: true
    restrictPublicBuckets: true
  versioning:
    status: Enabled
  lifecycle:
    rules:
    - expiration:
        days: 30
      filter:
        prefix: ""
      id: expire
      status: Enabled
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: images-bucket
  namespace: shop
  labels:
    app.kubernetes.io/name: images
  annotations:
    krm-expand.dev/parent: Bucket.platform.example.com/images
data:
  BUCKET_NAME: acme-test-shop-images
