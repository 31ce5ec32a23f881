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
