#!/usr/bin/env python3
"""A Metacontroller sync hook for the kind Queue. Reads one request on stdin and prints the response."""

import hashlib
import json
import sys
from typing import Any

Object = dict[str, Any]


def worker(name: str, spec: Object, topic: str, checksum: str) -> Object:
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


def sync(request: Object) -> Object:
    name, spec = request["parent"]["metadata"]["name"], request["parent"]["spec"]
    topics = sorted(spec["topics"])
    settings = json.dumps({"topics": topics}, separators=(",", ":"))
    checksum = hashlib.sha256(settings.encode()).hexdigest()[:12]
    children = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"queue.json": settings}}]
    children += [worker(name, spec, topic, checksum) for topic in topics]
    return {"status": {"workers": len(request["children"]["Deployment.apps/v1"])}, "children": children}


if __name__ == "__main__":
    json.dump(sync(json.load(sys.stdin)), sys.stdout)
