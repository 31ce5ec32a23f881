apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  name: site
spec:
  schema:
    group: example.com
    apiVersion: v1
    kind: Site
    spec:
      image: string | required=true
      replicas: integer | default=1 minimum=0
      settings: string | description="A ConfigMap whose keys become environment variables."
      public: boolean | default=false
  variables:
    - name: labels
      value:
        app.kubernetes.io/name: ${schema.metadata.name}
  resources:
    - id: deployment
      template:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ${schema.metadata.name}
        spec:
          replicas: ${schema.spec.replicas}
          selector:
            matchLabels: ${vars.labels}
          template:
            metadata:
              labels: ${vars.labels}
            spec:
              containers:
                - name: site
                  image: ${schema.spec.image}
                  envFrom: "${has(schema.spec.settings) ? [{'configMapRef': {'name': schema.spec.settings}}] : omit()}"
    - id: service
      template:
        apiVersion: v1
        kind: Service
        metadata:
          name: ${schema.metadata.name}
        spec:
          selector: ${vars.labels}
          ports:
            - port: 80
    - id: ingress
      includeWhen:
        - ${schema.spec.public}
      template:
        apiVersion: networking.k8s.io/v1
        kind: Ingress
        metadata:
          name: ${schema.metadata.name}
        spec:
          rules:
            - host: ${schema.metadata.name}.${values.domain}
              http:
                paths:
                  - path: /
                    pathType: Prefix
                    backend:
                      service:
                        name: ${service.metadata.name}
                        port:
                          number: ${service.spec.ports[0].port}
