apiVersion: platform.example.com/v1
kind: Project
metadata:
  name: search
spec:
  owners: [search-team]
  allowFrom: [shop]
  quota:
    memory: 16Gi
