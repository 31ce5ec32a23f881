apiVersion: platform.example.com/v1
kind: WebService
metadata:
  name: pages
spec:
  image: registry.example.com/wiki/pages:1.4.0
  public: true
