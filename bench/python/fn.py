#!/usr/bin/env python3
"""KRM function: replace each WebService by its children. This is the reference output."""

import gc
import json
import sys

import yaml


class Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data):
        return True


def expand(parent):
    name, namespace = parent["metadata"]["name"], parent["metadata"]["namespace"]
    spec = parent.get("spec", {})
    if "image" not in spec:
        raise ValueError(f"WebService {namespace}/{name}: spec.image is required")
    selector = {"app.kubernetes.io/name": name}
    labels = {**selector, "app.kubernetes.io/managed-by": "platform"}

    def child(api_version, kind, **body):
        metadata = {"name": name, "namespace": namespace, "labels": labels}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}

    def probe(path):
        return {"httpGet": {"path": path, "port": "http"}, "periodSeconds": 10}

    container = {
        "name": "app",
        "image": spec["image"],
        "ports": [{"name": "http", "containerPort": spec.get("port", 8080)}],
        "envFrom": [{"configMapRef": {"name": name}}],
        "readinessProbe": probe("/readyz"),
        "livenessProbe": probe("/healthz"),
        "resources": {
            "requests": {"cpu": "100m", "memory": "128Mi"},
            "limits": {"memory": "256Mi"},
        },
    }
    replicas = {} if "autoscale" in spec else {"replicas": spec.get("replicas", 2)}

    yield child("v1", "ServiceAccount")
    yield child("v1", "ConfigMap", data=spec.get("env", {}))
    yield child(
        "apps/v1",
        "Deployment",
        spec={
            **replicas,
            "selector": {"matchLabels": selector},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"serviceAccountName": name, "containers": [container]},
            },
        },
    )
    yield child(
        "v1",
        "Service",
        spec={
            "selector": selector,
            "ports": [{"name": "http", "port": 80, "targetPort": "http"}],
        },
    )
    if "host" in spec:
        backend = {"service": {"name": name, "port": {"name": "http"}}}
        paths = [{"path": "/", "pathType": "Prefix", "backend": backend}]
        yield child(
            "networking.k8s.io/v1",
            "Ingress",
            spec={
                "rules": [{"host": spec["host"], "http": {"paths": paths}}],
            },
        )
    if "autoscale" in spec:
        target = {"type": "Utilization", "averageUtilization": 70}
        yield child(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            spec={
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
                "minReplicas": spec["autoscale"]["min"],
                "maxReplicas": spec["autoscale"]["max"],
                "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
            },
        )


def main():
    gc.disable()  # short-lived process: cycle collection only costs time
    resources = yaml.load(sys.stdin.buffer, Loader=yaml.CSafeLoader)
    items = []
    try:
        for item in resources["items"]:
            if (item["apiVersion"], item["kind"]) == ("platform.example.com/v1", "WebService"):
                items.extend(expand(item))
            else:
                items.append(item)
    except ValueError as error:
        sys.exit(str(error))
    resources["items"] = items
    if "--json" in sys.argv[1:]:
        print(json.dumps(resources))
    else:
        yaml.dump(resources, sys.stdout.buffer, Dumper=Dumper, sort_keys=False, encoding="utf-8")


if __name__ == "__main__":
    main()
