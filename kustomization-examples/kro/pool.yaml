apiVersion: example.com/v1
kind: WorkerPool
metadata:
  name: billing
spec:
  image: registry.example.com/worker:2.1.0
  queues: [invoices, refunds]
