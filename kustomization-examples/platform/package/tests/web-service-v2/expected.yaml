apiVersion: v1
kind: ServiceAccount
metadata:
  name: checkout
  namespace: shop
  labels:
    app.kubernetes.io/name: checkout
  annotations:
    krm-expand.dev/parent: WebService.platform.example.com/checkout
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
  namespace: shop
  labels:
    app.kubernetes.io/name: checkout
  annotations:
    krm-expand.dev/parent: WebService.platform.example.com/checkout
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: checkout
  template:
    metadata:
      labels:
        app.kubernetes.io/name: checkout
    spec:
      serviceAccountName: checkout
      tolerations:
      - key: spot
        operator: Exists
        effect: NoSchedule
      containers:
      - name: app
        image: registry.example.com/checkout:2.0.1
        env:
        - name: PAYMENTS_TOKEN
          valueFrom:
            secretKeyRef:
              name: payments
              key: token
        ports:
        - name: http
          containerPort: 8080
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
          limits:
            memory: 1Gi
---
apiVersion: v1
kind: Service
metadata:
  name: checkout
  namespace: shop
  labels:
    app.kubernetes.io/name: checkout
  annotations:
    krm-expand.dev/parent: WebService.platform.example.com/checkout
spec:
  selector:
    app.kubernetes.io/name: checkout
  ports:
  - name: http
    port: 80
    targetPort: http
