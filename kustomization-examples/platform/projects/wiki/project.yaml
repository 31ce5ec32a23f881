apiVersion: platform.example.com/v1
kind: Project
metadata:
  name: wiki
spec:
  owners: [wiki-team]
