apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  annotations: {config.kubernetes.io/local-config: "true"}
  name: bucket
spec:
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
          name: ${schema.metadata.name}-bucket
        data:
          BUCKET_NAME: ${bucket.spec.name}
---
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  annotations: {config.kubernetes.io/local-config: "true"}
  name: project
spec:
  schema:
    group: platform.example.com
    apiVersion: v1
    kind: Project
    scope: Cluster
    description: A team's namespace, with its quota, access, network policy and Flux Kustomization.
    spec:
      owners: '[]string | required=true minItems=1 uniqueItems=true description="Groups that may edit."'
      viewers: '[]string | default=[] uniqueItems=true description="Groups that may look."'
      quota:
        cpu: string | default=4 validation="isQuantity(self)" maxLength=16
        memory: string | default=8Gi validation="isQuantity(self)" maxLength=16
      allowFrom: '[]string | default=[] description="Other projects whose pods may connect."'
      buckets: '[]string | default=[] uniqueItems=true description="Each becomes a Bucket."'
  starlark:
    file: project.star
  childKinds:
    - {apiVersion: v1, kind: Namespace}
    - {apiVersion: v1, kind: ResourceQuota}
    - {apiVersion: v1, kind: ServiceAccount}
    - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding}
    - {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization}
    - {apiVersion: platform.example.com/v1, kind: Bucket}
---
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  annotations: {config.kubernetes.io/local-config: "true"}
  name: web-service
spec:
  schema:
    group: platform.example.com
    apiVersion: v1
    kind: WebService
    description: An HTTP service, with an address if it is public.
    types:
      Range:
        min: integer | required=true minimum=1
        max: integer | required=true minimum=1
    spec:
      image: string | required=true
      port: integer | default=8080 minimum=1 maximum=65535
      replicas: integer | default=2 minimum=0 description="Ignored under autoscale."
      autoscale: Range | validation="self.min <= self.max"
      memory: string | default=256Mi
      env: map[string]string | default={}
      public: boolean | default=false description="Serve it at NAME-PROJECT under the platform's domain."
  variables:
    - name: name
      value: ${schema.metadata.name}
    - name: labels
      value:
        app.kubernetes.io/name: ${vars.name}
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
              containers:
                - name: app
                  image: ${schema.spec.image}
                  env: "${schema.spec.env.transformList(key, value, {'name': key, 'value': value})}"
                  ports:
                    - name: http
                      containerPort: ${schema.spec.port}
                  resources:
                    requests: {cpu: 100m, memory: 128Mi}
                    limits:
                      memory: ${schema.spec.memory}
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
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: platform-modules
  annotations:
    config.kubernetes.io/local-config: "true"
    krm-expand.dev/modules-for: Project.platform.example.com
  labels:
    krm-expand.dev/modules: "true"
data:
  objects.star: |
    def make(api_version, kind, name, namespace = None, **body):
        metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata} | body

    def role_binding(namespace, role, groups):
        rbac = "rbac.authorization.k8s.io"
        return make(
            rbac + "/v1",
            "RoleBinding",
            "project-" + role,
            namespace,
            roleRef = {"apiGroup": rbac, "kind": "ClusterRole", "name": role},
            subjects = [{"apiGroup": rbac, "kind": "Group", "name": group} for group in groups],
        )
  project.star: |
    load("lib/objects.star", "make", "role_binding")

    def quota(name, wanted):
        if quantity.parse(wanted["memory"]) < quantity.parse("512Mi"):
            fail("spec.quota.memory must be at least 512Mi, or no WebService fits")
        return make("v1", "ResourceQuota", "project", name, spec = {"hard": {
            "requests.cpu": wanted["cpu"],
            "requests.memory": wanted["memory"],
            "limits.memory": quantity.scale(wanted["memory"], 2),
        }})

    def network_policy(name, others):
        names = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": sorted([name] + others)}
        return make("networking.k8s.io/v1", "NetworkPolicy", "project", name, spec = {
            "podSelector": {},
            "ingress": [{"from": [{"namespaceSelector": {"matchExpressions": [names]}}]}],
        })

    def flux_objects(name, environment):
        """Has Flux apply the project's own folder, with an account that has rights only in its namespace."""
        flux_name = "project-" + name
        binding = role_binding(name, "cluster-admin", [])
        binding["subjects"] = [{"kind": "ServiceAccount", "name": flux_name, "namespace": "flux-system"}]
        kustomization = make("kustomize.toolkit.fluxcd.io/v1", "Kustomization", flux_name, "flux-system", spec = {
            "interval": "10m",
            "retryInterval": "1m",
            "sourceRef": {"kind": "GitRepository", "name": "flux-system"},
            "path": "./projects/%s/project-resources" % name,
            "prune": True,
            "serviceAccountName": flux_name,
            "targetNamespace": name,
            "dependsOn": [{"name": "infrastructure"}],
            "decryption": {"provider": "sops", "secretRef": {"name": "sops-age"}},
            "postBuild": {"substitute": {"environment": environment}},
        })
        return [make("v1", "ServiceAccount", flux_name, "flux-system"), binding, kustomization]

    def expand(parent, ctx):
        name, spec = parent["metadata"]["name"], parent["spec"]
        namespace = deep_merge(make("v1", "Namespace", name), {"metadata": {"labels": {
            "platform.example.com/environment": ctx.values["environment"],
            "pod-security.kubernetes.io/enforce": "baseline",
        }}})
        access = [("edit", spec["owners"]), ("view", spec["viewers"])]
        return (
            [namespace, quota(name, spec["quota"]), network_policy(name, ["ingress"] + spec["allowFrom"])] +
            [role_binding(name, role, groups) for role, groups in access if groups] +
            [make("platform.example.com/v1", "Bucket", bucket, name) for bucket in spec["buckets"]] +
            flux_objects(name, ctx.values["environment"])
        )
