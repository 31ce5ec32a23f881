apiVersion: platform.example.com/v1
kind: WebService
metadata:
  name: web
  namespace: shop
spec:
  image: registry.example.com/web:1.0.0
  public: true
  autoscale: {min: 2, max: 5}
  env: {DEBUG: "off"}
