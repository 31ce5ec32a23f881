def worker(name, spec, topic, checksum):
    labels = {"queue": name, "topic": topic}
    container = {"name": "worker", "image": spec["image"], "args": ["--topic", topic]}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": f"{name}-{topic}"},
        "spec": {
            "replicas": spec.get("workers", 1),
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels, "annotations": {"checksum": checksum}},
                "spec": {"containers": [container]},
            },
        },
    }

def sync(request):
    name, spec = request["parent"]["metadata"]["name"], request["parent"]["spec"]
    topics = sorted(spec["topics"])
    settings = json.encode({"topics": topics})
    checksum = sha256(settings)[:12]
    children = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"queue.json": settings}}]
    children += [worker(name, spec, topic, checksum) for topic in topics]
    return {"status": {"workers": len(request["children"]["Deployment.apps/v1"])}, "children": children}
