apiVersion: platform.example.com/v1
kind: FSXFileSystem
metadata:
  name: models
  namespace: search
spec:
  subnetId: subnet-0a1b2c3d
  securityGroupIds: [sg-0a1b2c3d]
  storageGiB: 2400
