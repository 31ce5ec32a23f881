apiVersion: platform.example.com/v1
kind: WebService
metadata:
  name: query
  namespace: search
spec:
  image: registry.example.com/search/query:0.9.0
  autoscale: {min: 2, max: 10}
