apiVersion: platform.example.com/v1
kind: WebService
metadata:
  name: storefront
spec:
  replicas: 4
