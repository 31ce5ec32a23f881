apiVersion: krm-expand.dev/v1alpha1
kind: ExpandConfig
metadata:
  name: values
spec:
  values:
    company: acme
    environment: prod
    domain: example.com
