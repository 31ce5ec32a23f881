apiVersion: platform.example.com/v1
kind: WebService
metadata:
  name: web
  namespace: shop
spec:
  image: registry.example.com/web:1.0.0
  autoscale: {min: 5, max: 2}
