apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  annotations: {config.kubernetes.io/local-config: "true"}
  name: batch-job
spec:
  mode: Live
  update: Never
  schema:
    group: platform.example.com
    apiVersion: v1
    kind: BatchJob
    description: One run of a container, as an Argo Workflow.
    spec:
      image: string | required=true
      args: "[]string | default=[]"
      retries: integer | default=2 minimum=0
    status:
      phase: ${workflow.status.phase}
    additionalPrinterColumns:
      - {name: Phase, type: string, jsonPath: .status.phase}
  resources:
    - id: workflow
      readyWhen:
        - ${workflow.status.phase == 'Succeeded'}
      template:
        apiVersion: argoproj.io/v1alpha1
        kind: Workflow
        metadata:
          name: ${schema.metadata.name}
        spec:
          entrypoint: main
          activeDeadlineSeconds: 3600
          ttlStrategy:
            secondsAfterCompletion: 86400
          templates:
            - name: main
              retryStrategy:
                limit: ${string(schema.spec.retries)}
              container:
                image: ${schema.spec.image}
                args: ${schema.spec.args}
---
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
  name: dev-container
spec:
  mode: Live
  update: OnParentChange
  schema:
    group: platform.example.com
    apiVersion: v1
    kind: DevContainer
    description: A workspace that restarts only when its owner edits it.
    spec:
      image: string | required=true
      memory: string | default=2Gi
      paused: boolean | default=false
  childKinds:
    - {apiVersion: apps/v1, kind: StatefulSet}
    - {apiVersion: v1, kind: Service}
  starlark:
    file: dev-container.star
---
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  annotations: {config.kubernetes.io/local-config: "true"}
  name: fsx-file-system
spec:
  schema:
    group: platform.example.com
    apiVersion: v1
    kind: FSXFileSystem
    description: An Amazon FSx for Lustre file system.
    spec:
      subnetId: string | required=true immutable=true pattern="^subnet-[0-9a-f]{8,}$"
      deploymentType: string | default=PERSISTENT_2 immutable=true enum="PERSISTENT_2,SCRATCH_2"
      storageGiB: integer | default=1200 minimum=1200 validation="self == 1200 || self % 2400 == 0" description="It can only grow."
      compressed: boolean | default=false
      adopt: string | pattern="^fs-[0-9a-f]{8,}$" description="The id of an existing file system to take over."
      state: string | default=Present enum="Present,Absent" description="Absent deletes the file system and its data."
      deletionPolicy: string | default=Retain enum="Retain,Delete" description="For a live parent."
  variables:
    - name: region
      value: ${values.?awsRegion.orValue('eu-west-1')}
  resources:
    - id: action
      template:
        apiVersion: krm-expand.dev/v1alpha1
        kind: Action
        metadata:
          name: fsx-${schema.metadata.name}
        spec:
          starlark:
            file: fsx.star
          input:
            owner: ${values.environment}/${schema.metadata.namespace}/${schema.metadata.name}
            adopt: ${schema.spec.?adopt.orValue(omit())}
            subnetId: ${schema.spec.subnetId}
            deploymentType: ${schema.spec.deploymentType}
            storageGiB: ${schema.spec.storageGiB}
            compression: "${schema.spec.compressed ? 'LZ4' : 'NONE'}"
          endpoint:
            url: ${values.?fsxUrl.orValue('https://fsx.' + vars.region + '.amazonaws.com')}
            auth:
              aws:
                service: fsx
                region: ${vars.region}
          job:
            # The platform gives this account an IAM role in each project that may have file systems.
            serviceAccountName: fsx
            deadlineSeconds: 3600
          state: ${schema.spec.state}
          deletionPolicy: ${schema.spec.deletionPolicy}
          schedule: 41 */6 * * *
---
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  annotations: {config.kubernetes.io/local-config: "true"}
  name: keycloak-client
spec:
  schema:
    group: platform.example.com
    apiVersion: v1
    kind: KeycloakClient
    description: A confidential OpenID Connect client. Its id and secret arrive in the Secret NAME-oidc.
    spec:
      realm: string | required=true immutable=true
      redirectUris: "[]string | default=[]"
      serviceAccount: boolean | default=false description="Let it get tokens of its own."
      adopt: boolean | default=false description="Take over a client that was made by hand."
      state: string | default=Present enum="Present,Absent" description="Absent deletes the client."
      deletionPolicy: string | default=Retain enum="Retain,Delete" description="For a live parent."
  resources:
    - id: action
      template:
        apiVersion: krm-expand.dev/v1alpha1
        kind: Action
        metadata:
          name: client-${schema.metadata.name}
        spec:
          starlark:
            file: keycloak.star
          input:
            owner: ${values.environment}/${schema.metadata.namespace}/${schema.metadata.name}
            adopt: ${schema.spec.adopt}
            realm: ${schema.spec.realm}
            client: ${schema.metadata.name}
            fields:
              enabled: true
              publicClient: false
              redirectUris: ${schema.spec.redirectUris}
              serviceAccountsEnabled: ${schema.spec.serviceAccount}
          endpoint:
            url: ${values.?keycloakUrl.orValue('https://sso.' + values.domain)}
            auth:
              oauth2:
                secret: keycloak-credentials
                tokenPath: /realms/master/protocol/openid-connect/token
          results:
            secret: ${schema.metadata.name}-oidc
          state: ${schema.spec.state}
          deletionPolicy: ${schema.spec.deletionPolicy}
          schedule: 23 * * * *
---
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  annotations: {config.kubernetes.io/local-config: "true"}
  name: keycloak-realm
spec:
  schema:
    group: platform.example.com
    apiVersion: v1
    kind: KeycloakRealm
    description: A Keycloak realm with the parent's name.
    spec:
      displayName: string
      enabled: boolean | default=true
      registrationAllowed: boolean | default=false
      adopt: boolean | default=false description="Take over a realm that was made by hand."
      state: string | default=Present enum="Present,Absent" description="Absent deletes the realm and all its users."
      deletionPolicy: string | default=Retain enum="Retain,Delete" description="For a live parent."
  resources:
    - id: action
      template:
        apiVersion: krm-expand.dev/v1alpha1
        kind: Action
        metadata:
          name: realm-${schema.metadata.name}
        spec:
          starlark:
            file: keycloak.star
          input:
            owner: ${values.environment}/${schema.metadata.namespace}/${schema.metadata.name}
            adopt: ${schema.spec.adopt}
            realm: ${schema.metadata.name}
            fields:
              displayName: ${schema.spec.?displayName.orValue(omit())}
              enabled: ${schema.spec.enabled}
              registrationAllowed: ${schema.spec.registrationAllowed}
          endpoint:
            url: ${values.?keycloakUrl.orValue('https://sso.' + values.domain)}
            auth:
              oauth2:
                secret: keycloak-credentials
                tokenPath: /realms/master/protocol/openid-connect/token
          state: ${schema.spec.state}
          deletionPolicy: ${schema.spec.deletionPolicy}
          schedule: 17 * * * *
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
                  readinessProbe:
                    httpGet: {path: /readyz, port: http}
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
    krm-expand.dev/modules-for: DevContainer.platform.example.com FSXFileSystem.platform.example.com KeycloakClient.platform.example.com KeycloakRealm.platform.example.com Project.platform.example.com
  labels:
    krm-expand.dev/modules: "true"
data:
  dev-container.star: |
    load("lib/objects.star", "make")

    def expand(parent, ctx):
        name, spec = parent["metadata"]["name"], parent["spec"]
        labels = {"platform.example.com/dev-container": name}
        container = {
            "name": "dev",
            "image": spec["image"],
            "workingDir": "/workspace",
            "resources": {"requests": {"cpu": "500m"}, "limits": {"memory": spec["memory"]}},
            "volumeMounts": [{"name": "workspace", "mountPath": "/workspace"}],
        }
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}}
        return [
            make("v1", "Service", name, spec = {"clusterIP": "None", "selector": labels}),
            make("apps/v1", "StatefulSet", name, spec = {
                "serviceName": name,
                "replicas": 0 if spec["paused"] else 1,
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
                "volumeClaimTemplates": [{"metadata": {"name": "workspace"}, "spec": claim}],
            }),
        ]

    def status(parent, ctx):
        sets = ctx.observed["StatefulSet.apps/v1"].values()
        return {"running": any([one.get("status", {}).get("readyReplicas", 0) > 0 for one in sets])}
  fsx.star: |
    """A Lustre file system. AWS picks its id, so it is found again by a tag."""

    OWNER = "platform.example.com/owner"
    POLLS = 1000

    def apply(input, ctx):
        system = _find(input, ctx)
        if system == None and "id" in ctx.results:
            fail("%s is gone or has lost its tag; adopt it, or for an empty one set `state: Absent` once" % ctx.results["id"])
        system = system or _create(input, ctx)
        _check_fixed(input, system)
        if _owner(system) == None:
            _call(ctx, "TagResource", {"ResourceARN": system["ResourceARN"], "Tags": [{"Key": OWNER, "Value": input["owner"]}]})
        system = _settled(ctx, system)

        # One change at a time, since FSx refuses a second while the first runs.
        if system["LustreConfiguration"].get("DataCompressionType", "NONE") != input["compression"]:
            system = _update(ctx, system, {"LustreConfiguration": {"DataCompressionType": input["compression"]}})
        if system["StorageCapacity"] < input["storageGiB"]:
            system = _update(ctx, system, {"StorageCapacity": input["storageGiB"]})
        mount = system["LustreConfiguration"].get("MountName", "")
        return {"results": {"id": system["FileSystemId"], "dnsName": system["DNSName"], "mountName": mount}}

    def delete(input, ctx):
        system = _find(input, ctx, deleting = True)

        # Without the tag, its adoption was refused or never ran.
        if system == None or _owner(system) == None:
            return
        id = system["FileSystemId"]
        if system.get("Lifecycle") != "DELETING":
            # Lustre takes no final backup unless it is asked to, and scratch file systems can have none.
            is_saved = system["LustreConfiguration"]["DeploymentType"].startswith("PERSISTENT") and system.get("Lifecycle") != "FAILED"
            _call(ctx, "DeleteFileSystem", {
                "FileSystemId": id,
                "ClientRequestToken": _token("delete", id),
                "LustreConfiguration": {"SkipFinalBackup": not is_saved},
            })
        _poll(ctx, id, lambda now: now == None)

    def _call(ctx, operation, body, tolerated = "FileSystemNotFound"):
        headers = {"Content-Type": "application/x-amz-json-1.1", "X-Amz-Target": "AWSSimbaAPIService_v20180301." + operation}

        # Each write carries a token or sets a tag, so a repeat is harmless.
        reply = ctx.http("POST", "/", body, headers, read_only = operation.startswith("Describe"), idempotent = True)
        answer = reply.json or {}
        if reply.status != 200 and not answer.get("__type", "").endswith(tolerated):
            fail("%s: %d %s" % (operation, reply.status, json.encode(answer)))
        return answer

    def _token(*parts):
        return sha256(json.encode(parts))[:63]

    def _owner(system):
        return {tag["Key"]: tag["Value"] for tag in system.get("Tags") or []}.get(OWNER)

    def _describe(ctx, id):
        systems = _call(ctx, "DescribeFileSystems", {"FileSystemIds": [id]}).get("FileSystems")
        return systems[0] if systems else None

    def _find(input, ctx, deleting = False):
        # There is no filter by tag, and a short page may not be the last.
        ours, page = [], {}
        for _ in range(POLLS):
            answer = _call(ctx, "DescribeFileSystems", page)
            ours += [one for one in answer["FileSystems"] if _owner(one) == input["owner"]]
            page = {"NextToken": answer.get("NextToken")}
            if not page["NextToken"]:
                break
        kept = [one for one in ours if one.get("Lifecycle") != "DELETING"]
        ids = [one["FileSystemId"] for one in kept]
        if len(ids) > 1 or ids and input.get("adopt", ids[0]) != ids[0]:
            fail("more than one file system is claimed for %s: %s" % (input["owner"], ", ".join(ids + [input.get("adopt", "")])))
        if kept or deleting and ours:
            return (kept or ours)[0]
        if "adopt" not in input:
            return None
        system = _describe(ctx, input["adopt"])
        if system == None and not deleting:
            fail("there is no %s to adopt" % input["adopt"])
        if system != None and _owner(system) not in [None, input["owner"]]:
            fail("%s belongs to %s" % (input["adopt"], _owner(system)))
        return system

    def _create(input, ctx):
        lustre = {"DeploymentType": input["deploymentType"], "DataCompressionType": input["compression"]}
        if input["deploymentType"] == "PERSISTENT_2":
            lustre["PerUnitStorageThroughput"] = 125

        # A run that died before the tag could be seen sends the same token again, and gets the same file system.
        token = _token(input["owner"], input["subnetId"], input["deploymentType"])
        for _ in range(POLLS):
            system = _call(ctx, "CreateFileSystem", {
                "ClientRequestToken": token,
                "FileSystemType": "LUSTRE",
                "SubnetIds": [input["subnetId"]],
                "StorageCapacity": input["storageGiB"],
                "LustreConfiguration": lustre,
                "Tags": [{"Key": OWNER, "Value": input["owner"]}],
            }, tolerated = "IncompatibleParameterError").get("FileSystem")
            if system == None:
                # The token was sent with another size. If that file system still exists, it will show.
                ctx.wait(120)
                system = _find(input, ctx)
            if system != None and system.get("Lifecycle") != "DELETING":
                return system

            # The token was that of an earlier file system of this name.
            token = _token(token)
        fail("every token names a file system that was deleted")

    def _check_fixed(input, system):
        fixed = {
            "the type": (system["FileSystemType"], "LUSTRE"),
            "subnetId": (" ".join(system["SubnetIds"]), input["subnetId"]),
            "deploymentType": ((system.get("LustreConfiguration") or {}).get("DeploymentType"), input["deploymentType"]),
        }
        if system["StorageCapacity"] > input["storageGiB"]:
            fixed["storageGiB"] = (system["StorageCapacity"], input["storageGiB"])
        for field, (now, wanted) in fixed.items():
            if now != wanted:
                fail("FSx cannot change %s of %s from %s to %s; put it back, or make a new FSXFileSystem and copy the data" %
                     (field, system["FileSystemId"], now, wanted))

    def _poll(ctx, id, is_done):
        for attempt in range(POLLS):
            system = _describe(ctx, id)
            if is_done(system):
                return system
            ctx.wait(min(30, 0.1 * (1 << min(attempt, 9))))
        fail("%s does not settle" % id)

    def _is_idle(system):
        steps = [step for step in system.get("AdministrativeActions", []) if step["AdministrativeActionType"] == "FILE_SYSTEM_UPDATE"]
        is_busy = any([step["Status"] in ["PENDING", "IN_PROGRESS"] for step in steps])
        return not is_busy and system.get("Lifecycle") not in ["CREATING", "UPDATING"]

    def _settled(ctx, system):
        """A new file system may be missing from the first answers."""
        system = _poll(ctx, system["FileSystemId"], lambda now: now != None and _is_idle(now))
        if system.get("Lifecycle", "AVAILABLE") != "AVAILABLE":
            fail("%s is %s: %s" % (system["FileSystemId"], system["Lifecycle"], system.get("FailureDetails", {}).get("Message", "")))
        return system

    def _update(ctx, system, change):
        # With the history in it, the token is new when the same drift is repaired a second time.
        id, history = system["FileSystemId"], [step.get("RequestTime") for step in system.get("AdministrativeActions", [])]
        _call(ctx, "UpdateFileSystem", change | {"FileSystemId": id, "ClientRequestToken": _token(id, change, history)})
        system = _settled(ctx, system)
        if deep_merge(system, change) != system:
            fail("%s did not take the change %s; see its administrative actions" % (id, json.encode(change)))
        return system
  keycloak.star: |
    """A realm or, if the input names one, a client in it."""

    OWNER = "platform.example.com/owner"

    def apply(input, ctx):
        if "client" in input:
            _await_realm(input, ctx)
        path, found = _find(input, ctx)
        if found == None:
            _create(input, ctx)
            path, found = _find(input, ctx)
        _check_owner(input, found)

        # A partial PUT resets some fields, so ours are laid over all that is there.
        wanted = deep_merge(found, _managed(input))
        if any([_unordered(found.get(key)) != _unordered(wanted[key]) for key in _managed(input)]):
            _call(ctx, "PUT", path, [204], wanted)

        results = {"results": {"id": found["id"]}}
        if "client" in input:
            # Never POST here: that makes a new secret.
            secret = _call(ctx, "GET", path + "/client-secret", [200]).json["value"]
            results["secrets"] = {"clientId": input["client"], "clientSecret": secret}
        return results

    def delete(input, ctx):
        path, found = _find(input, ctx)
        if found != None:
            _check_owner(input, found)
            _call(ctx, "DELETE", path, [204, 404])

    def _managed(input):
        return input["fields"] | {"attributes": {OWNER: input["owner"]}}

    def _unordered(value):
        return sorted(value) if type(value) == "list" else value

    def _call(ctx, method, path, expected, body = None):
        # A POST that is sent twice only gets a 409.
        reply = ctx.http(method, path, body, idempotent = True)
        if reply.status not in expected:
            fail("%s %s: %d %s" % (method, path, reply.status, json.encode(reply.json)))
        return reply

    def _realm_path(input):
        if input["realm"].lower() == "master":
            fail("the realm `master` is not for projects")
        return "/admin/realms/" + url_escape(input["realm"])

    def _find(input, ctx):
        """The thing's path and what is there, or None."""
        path = _realm_path(input)
        if "client" not in input:
            reply = _call(ctx, "GET", path, [200, 404])
            if reply.status == 200 and "id" not in reply.json:
                fail("the realm %s exists, and these credentials may not manage it" % input["realm"])
            return path, reply.json if reply.status == 200 else None
        reply = _call(ctx, "GET", path + "/clients?clientId=" + url_escape(input["client"]), [200, 404])
        if reply.status == 404 or not reply.json:
            return None, None
        return path + "/clients/" + url_escape(reply.json[0]["id"]), reply.json[0]

    def _create(input, ctx):
        if "client" in input:
            _call(ctx, "POST", _realm_path(input) + "/clients", [201, 409], _managed(input) | {"clientId": input["client"]})
        else:
            _call(ctx, "POST", "/admin/realms", [201, 409], _managed(input) | {"realm": input["realm"]})

            # The old token has no role in the new realm.
            ctx.renew_token()

    def _await_realm(input, ctx):
        """Its own Job may have started at the same moment."""
        for pause in [1, 2, 4, 8, 15, 30, 60]:
            if "id" in (_call(ctx, "GET", _realm_path(input), [200, 403, 404]).json or {}):
                return
            ctx.wait(pause)
            ctx.renew_token()
        fail("the realm %s does not exist, or these credentials may not manage it" % input["realm"])

    def _check_owner(input, found):
        name, owner = input.get("client", input["realm"]), found.get("attributes", {}).get(OWNER)
        if owner == None and not input["adopt"]:
            fail("%s was not made by this platform; set `adopt: true` to take it over" % name)
        if owner not in [None, input["owner"]]:
            fail("%s belongs to %s" % (name, owner))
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
