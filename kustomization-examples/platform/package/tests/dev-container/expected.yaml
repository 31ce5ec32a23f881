apiVersion: v1
kind: Service
metadata:
  name: sandbox
  namespace: shop
  annotations:
    krm-expand.dev/parent: DevContainer.platform.example.com/sandbox
spec:
  clusterIP: None
  selector:
    platform.example.com/dev-container: sandbox
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sandbox
  namespace: shop
  annotations:
    krm-expand.dev/parent: DevContainer.platform.example.com/sandbox
spec:
  serviceName: sandbox
  replicas: 1
  selector:
    matchLabels:
      platform.example.com/dev-container: sandbox
  template:
    metadata:
      labels:
        platform.example.com/dev-container: sandbox
    spec:
      containers:
      - name: dev
        image: registry.example.com/dev:1.0.0
        workingDir: /workspace
        resources:
          requests:
            cpu: 500m
          limits:
            memory: 2Gi
        volumeMounts:
        - name: workspace
          mountPath: /workspace
  volumeClaimTemplates:
  - metadata:
      name: workspace
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 10Gi
