apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: report
  namespace: shop
  annotations:
    krm-expand.dev/parent: BatchJob.platform.example.com/report
spec:
  entrypoint: main
  activeDeadlineSeconds: 3600
  ttlStrategy:
    secondsAfterCompletion: 86400
  templates:
  - name: main
    retryStrategy:
      limit: "2"
    container:
      image: registry.example.com/report:1.0.0
      args:
      - --month
      - "07"
