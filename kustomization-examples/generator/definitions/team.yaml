apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  name: team
spec:
  schema:
    group: example.com
    apiVersion: v1
    kind: Team
    spec:
      robots: "[]string | default=[] uniqueItems=true"
      pods: integer | default=20 minimum=1
  resources:
    - id: quota
      template:
        apiVersion: v1
        kind: ResourceQuota
        metadata:
          name: ${schema.metadata.name}
        spec:
          hard:
            pods: ${string(schema.spec.pods)}
    - id: accounts
      forEach:
        - robot: ${schema.spec.robots}
      template:
        apiVersion: v1
        kind: ServiceAccount
        metadata:
          name: ${schema.metadata.name}-${robot}
