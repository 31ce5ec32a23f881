apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  name: queue
spec:
  schema:
    group: example.com
    apiVersion: v1
    kind: Queue
    spec:
      image: string | required=true
      topics: "[]string | required=true"
      workers: integer
  childKinds:
    - {apiVersion: v1, kind: ConfigMap}
    - {apiVersion: apps/v1, kind: Deployment}
  starlark:
    file: queue.star
