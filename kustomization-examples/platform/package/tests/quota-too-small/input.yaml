apiVersion: platform.example.com/v1
kind: Project
metadata:
  name: tiny
spec:
  owners: [tiny-team]
  quota: {memory: 100Mi}
