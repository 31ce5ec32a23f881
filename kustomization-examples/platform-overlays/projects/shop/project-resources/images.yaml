apiVersion: platform.example.com/v1
kind: Bucket
metadata:
  name: images
  namespace: shop
spec:
  versioned: true
