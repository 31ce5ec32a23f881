# The older version only translates its fields, and expands into the newer one.
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  name: web-service-v1
spec:
  imports: [common]
  schema:
    group: platform.example.com
    apiVersion: v1
    kind: WebService
    description: An HTTP service, with an address if it is public.
    deprecated: use v2, where `env` is a list and `memory` is under `resources.limits`
    spec:
      image: string | required=true
      port: integer | default=8080 minimum=1 maximum=65535
      replicas: integer | default=2 minimum=0 description="Ignored under autoscale."
      autoscale: Range | validation="self.min <= self.max"
      memory: string | default=256Mi
      env: map[string]string | default={}
      public: boolean | default=false description="Serve it at NAME-PROJECT under the platform's domain."
  resources:
    - id: next
      template:
        apiVersion: platform.example.com/v2
        kind: WebService
        metadata:
          name: ${vars.name}
        spec:
          image: ${schema.spec.image}
          port: ${schema.spec.port}
          replicas: ${schema.spec.replicas}
          autoscale: ${schema.spec.?autoscale.orValue(omit())}
          resources:
            limits:
              memory: ${schema.spec.memory}
          env: "${schema.spec.env.transformList(key, value, {'name': key, 'value': value})}"
          public: ${schema.spec.public}
