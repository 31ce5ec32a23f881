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
        [make("platform.example.com/v1", "Bucket", bucket, name) for bucket in spec["buckets"]]
    )
