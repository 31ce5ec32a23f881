apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  name: web-service
spec:
  imports: [common]
  schema:
    group: platform.example.com
    apiVersion: v2
    kind: WebService
    description: An HTTP service, with an address if it is public.
    spec:
      image: string | required=true
      port: integer | default=8080 minimum=1 maximum=65535
      replicas: integer | default=2 minimum=0 description="Ignored under autoscale."
      autoscale: Range | validation="self.min <= self.max" message="min must not be above max"
      resources: k8s.core.v1.ResourceRequirements | default={} description="Laid over the platform's defaults."
      tolerations: "[]k8s.core.v1.Toleration"
      env: "[]k8s.core.v1.EnvVar | default=[] listType=map listMapKey=name"
      public: boolean | default=false description="Serve it at NAME-PROJECT under the platform's domain."
  checks:
    - when: ${schema.spec.image.endsWith(":latest")}
      warn: names no version, so a restart may change what runs
      field: spec.image
  variables:
    - name: defaultResources
      value:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {memory: 256Mi}
  resources:
    - id: account
      template:
        apiVersion: v1
        kind: ServiceAccount
        metadata: &metadata
          name: ${vars.name}
          labels: ${vars.labels}
    - id: deployment
      template:
        apiVersion: apps/v1
        kind: Deployment
        metadata: *metadata
        spec:
          replicas: "${has(schema.spec.autoscale) ? omit() : schema.spec.replicas}"
          selector:
            matchLabels: ${vars.labels}
          template:
            metadata:
              labels: ${vars.labels}
            spec:
              serviceAccountName: ${account.metadata.name}
              tolerations: ${schema.spec.?tolerations.orValue(omit())}
              containers:
                - name: app
                  image: ${schema.spec.image}
                  env: ${schema.spec.env}
                  ports:
                    - name: http
                      containerPort: ${schema.spec.port}
                  readinessProbe:
                    httpGet: {path: /readyz, port: http}
                  resources: ${strategicMerge(vars.defaultResources, schema.spec.resources)}
    - id: service
      template:
        apiVersion: v1
        kind: Service
        metadata: *metadata
        spec:
          selector: ${vars.labels}
          ports:
            - {name: http, port: 80, targetPort: http}
    - id: ingress
      includeWhen:
        - ${schema.spec.public}
      template:
        apiVersion: networking.k8s.io/v1
        kind: Ingress
        metadata: *metadata
        spec:
          rules:
            - host: ${vars.name}-${schema.metadata.namespace}.${values.domain}
              http:
                paths:
                  - path: /
                    pathType: Prefix
                    backend:
                      service:
                        name: ${service.metadata.name}
                        port: {name: http}
    - id: autoscaler
      includeWhen:
        - ${has(schema.spec.autoscale)}
      template:
        apiVersion: autoscaling/v2
        kind: HorizontalPodAutoscaler
        metadata: *metadata
        spec:
          scaleTargetRef:
            apiVersion: apps/v1
            kind: Deployment
            name: ${deployment.metadata.name}
          minReplicas: ${schema.spec.autoscale.min}
          maxReplicas: ${schema.spec.autoscale.max}
