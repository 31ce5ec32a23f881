apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  name: bucket
spec:
  imports: [common]
  schema:
    group: platform.example.com
    apiVersion: v1
    kind: Bucket
    description: A private S3 bucket, made by AWS Controllers for Kubernetes (ACK).
    spec:
      versioned: boolean | default=false
      expireAfterDays: integer | minimum=1 description="Objects older than this are deleted."
  variables:
    - name: bucketName
      value: ${values.company}-${values.environment}-${schema.metadata.namespace}-${schema.metadata.name}
  resources:
    - id: bucket
      template:
        apiVersion: s3.services.k8s.aws/v1alpha1
        kind: Bucket
        metadata:
          name: ${schema.metadata.name}
          annotations:
            # Removing the parent must not delete the data.
            services.k8s.aws/deletion-policy: retain
            krm-expand.dev/protect: "true"
        spec:
          name: ${vars.bucketName}
          publicAccessBlock:
            blockPublicACLs: true
            blockPublicPolicy: true
            ignorePublicACLs: true
            restrictPublicBuckets: true
          versioning: "${schema.spec.versioned ? {'status': 'Enabled'} : omit()}"
          lifecycle: |-
            ${schema.spec.?expireAfterDays.optMap(days, {'rules': [
              {'id': 'expire', 'status': 'Enabled', 'filter': {'prefix': ''}, 'expiration': {'days': days}}
            ]}).orValue(omit())}
    - id: settings
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: ${vars.name}-bucket
          labels: ${vars.labels}
        data:
          BUCKET_NAME: ${bucket.spec.name}
