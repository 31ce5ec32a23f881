apiVersion: platform.example.com/v2
kind: WebService
metadata:
  name: checkout
  namespace: shop
spec:
  image: registry.example.com/checkout:2.0.1
  resources:
    limits: {memory: 1Gi}
  tolerations:
    - {key: spot, operator: Exists, effect: NoSchedule}
  env:
    - name: PAYMENTS_TOKEN
      valueFrom:
        secretKeyRef: {name: payments, key: token}
