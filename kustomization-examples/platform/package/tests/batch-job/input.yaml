apiVersion: platform.example.com/v1
kind: BatchJob
metadata:
  name: report
  namespace: shop
spec:
  image: registry.example.com/report:1.0.0
  args: [--month, "07"]
