#!/usr/bin/env python3
"""Print the count and a digest of the objects on stdin, ignoring order, formatting and krm-expand's own annotations."""

import gc
import hashlib
import json
import sys

import yaml

gc.disable()
objects: list[dict] = []
for document in yaml.load_all(sys.stdin.buffer, Loader=yaml.CSafeLoader):
    if document:
        objects += document["items"] if document["kind"] == "ResourceList" else [document]
for item in objects:
    annotations = item["metadata"].pop("annotations", {})
    if rest := {k: v for k, v in annotations.items() if not k.startswith("krm-expand.dev/")}:
        item["metadata"]["annotations"] = rest
lines = sorted(json.dumps(o, sort_keys=True) for o in objects)
print(len(lines), hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16])
