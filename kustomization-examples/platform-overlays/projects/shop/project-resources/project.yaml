apiVersion: platform.example.com/v1
kind: Project
metadata:
  name: shop
spec:
  owners: [shop-team]
  viewers: [support]
  buckets: [logs]
