apiVersion: krm-expand.dev/v1alpha1
kind: Package
metadata:
  name: platform
spec:
  version: 2.2.0-rc.1
  description: The kinds that projects on this platform may use.
