apiVersion: krm-expand.dev/v1alpha1
kind: Library
metadata:
  name: common
spec:
  name: common
  types:
    Range:
      min: integer | required=true minimum=1
      max: integer | required=true minimum=1
  variables:
    - name: name
      value: ${schema.metadata.name}
    - name: labels
      value:
        app.kubernetes.io/name: ${vars.name}
