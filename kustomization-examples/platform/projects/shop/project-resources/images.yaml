apiVersion: platform.example.com/v1
kind: Bucket
metadata:
  name: images
spec:
  versioned: true
