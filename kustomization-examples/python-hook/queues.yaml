apiVersion: example.com/v1
kind: Queue
metadata:
  name: orders
spec:
  image: registry.example.com/worker:1.2.0
  topics: [shipped, paid]
  workers: 3
---
apiVersion: example.com/v1
kind: Queue
metadata:
  name: mail
spec:
  image: registry.example.com/mailer:4.0.0
  topics: [welcome]
