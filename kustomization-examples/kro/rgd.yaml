# This is kro's own kind, as it stands. No kro has to run.
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata:
  name: worker-pool
spec:
  schema:
    group: example.com
    apiVersion: v1
    kind: WorkerPool
    spec:
      image: string | required=true
      queues: '[]string | required=true minItems=1'
      logLevel: string | default=info enum="debug,info,error"
  resources:
    - id: settings
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: ${schema.metadata.name}
        data:
          LOG_LEVEL: ${schema.spec.logLevel}
    - id: workers
      forEach:
        - queue: ${schema.spec.queues}
      template:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ${schema.metadata.name + "-" + queue}
        spec:
          selector:
            matchLabels:
              queue: ${queue}
          template:
            metadata:
              labels:
                queue: ${queue}
            spec:
              containers:
                - name: worker
                  image: ${schema.spec.image}
                  args: [--queue, "${queue}"]
                  envFrom:
                    - configMapRef:
                        name: ${settings.metadata.name}
