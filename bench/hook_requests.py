"""Sync requests as Metacontroller sends them, with objects dressed as an API server stores them."""

import copy
import json
import uuid
from collections.abc import Callable
from typing import Any

Object = dict[str, Any]

CREATED = "2026-01-01T00:00:00Z"
STATUS: dict[str, Object] = {
    "Deployment": {
        "observedGeneration": 1,
        **dict.fromkeys(["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"], 2),
        "conditions": [
            {"type": name, "status": "True", "reason": reason, "lastUpdateTime": CREATED, "lastTransitionTime": CREATED}
            for name, reason in [("Available", "MinimumReplicasAvailable"), ("Progressing", "NewReplicaSetAvailable")]
        ],
    },
    "HorizontalPodAutoscaler": {"currentReplicas": 2, "desiredReplicas": 2},
    "Ingress": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}},
    "Namespace": {"phase": "Active"},
    "Service": {"loadBalancer": {}},
    "StatefulSet": {"observedGeneration": 1, "replicas": 1, "readyReplicas": 1},
    "Workflow": {"phase": "Running"},
}


def key(item: Object) -> str:
    return "/".join(item["metadata"][part] for part in ("namespace", "name") if part in item["metadata"])


def group(item: Object) -> str:
    return f"{item['kind']}.{item['apiVersion']}"


def fields(value: Any) -> Object:
    """The value's shape in `managedFields`. Lists of named items are keyed, and other lists are atomic."""
    if isinstance(value, dict):
        return {f"f:{name}": fields(item) for name, item in value.items()}
    if isinstance(value, list) and all(isinstance(item, dict) and "name" in item for item in value):
        return {f'k:{{"name":"{item["name"]}"}}': {".": {}, **fields(item)} for item in value}
    return {}


def stored(desired: Object, owner: Object | None = None) -> Object:
    item = copy.deepcopy(desired)
    metadata = item["metadata"]
    if owner:
        metadata.setdefault("labels", {})["controller-uid"] = owner["metadata"]["uid"]
        applied = json.dumps(item, separators=(",", ":"), sort_keys=True)
        metadata.setdefault("annotations", {})["metacontroller.k8s.io/last-applied-configuration"] = applied
        reference = {name: owner[name] for name in ("apiVersion", "kind")}
        reference |= {name: owner["metadata"][name] for name in ("name", "uid")}
        metadata["ownerReferences"] = [reference | {"controller": True, "blockOwnerDeletion": True}]
    entry = {"apiVersion": item["apiVersion"], "fieldsType": "FieldsV1", "operation": "Update", "time": CREATED}
    written = {name: value for name, value in item.items() if name not in ("apiVersion", "kind")}
    managed = [entry | {"manager": "metacontroller" if owner else "kubectl", "fieldsV1": fields(written)}]
    if status := STATUS.get(item["kind"]):
        item["status"] = status
        managed.append(
            entry | {"manager": "controller", "subresource": "status", "fieldsV1": fields({"status": status})}
        )
    uid = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{group(item)}/{key(item)}"))
    metadata |= {"uid": uid, "resourceVersion": "123456", "generation": 1, "creationTimestamp": CREATED}
    metadata["managedFields"] = managed
    return item


def first_sync(parent: Object, controller: Object, groups: set[str]) -> Object:
    children: Object = {name: {} for name in groups}
    return {
        "controller": controller,
        "parent": stored(parent),
        "children": children,
        "related": {},
        "finalizing": False,
    }


def settled(request: Object, call: Callable[[Object], Object]) -> Object:
    """The request once the hook's answers have been applied, and change nothing more."""
    for _ in range(10):
        answer = call(request)
        children: Object = {name: {} for name in request["children"]}
        for child in answer["children"]:
            children[group(child)][key(child)] = stored(child, request["parent"])
        following = request | {"parent": request["parent"] | {"status": answer["status"]}, "children": children}
        if following == request:
            # A failed expansion is also answered with 200, and would be cheap.
            ready = answer["status"]["conditions"][0]
            if not answer["children"] or not (
                ready["status"] == "True" or ready["reason"] in ("NotReady", "ActionRunning")
            ):
                raise RuntimeError(f"{key(request['parent'])}: {ready}")
            return request
        request = following
    raise RuntimeError(f"{key(request['parent'])} never settles")
