#!/usr/bin/env python3
"""Print the count and a digest of the objects on stdin.

Order, formatting, local config and the annotations of krm-expand and its hosts are ignored.
"""

import gc
import hashlib
import json
import sys
from typing import Any

import yaml

IGNORED = ("krm-expand.dev/", "config.kubernetes.io/", "internal.config.kubernetes.io/", "internal.kpt.dev/")


def objects(text: bytes) -> list[dict[str, Any]]:
    documents = [json.loads(text)] if text.startswith(b"{") else yaml.load_all(text, Loader=yaml.CSafeLoader)
    return [item for d in documents if d for item in (d["items"] if d["kind"] == "ResourceList" else [d])]


def digest(text: bytes) -> str:
    return digest_of_objects(objects(text))


def digest_of_objects(items: list[dict[str, Any]]) -> str:
    lines = []
    for item in items:
        annotations = item["metadata"].pop("annotations", {})
        if rest := {k: v for k, v in annotations.items() if not k.startswith(IGNORED)}:
            item["metadata"]["annotations"] = rest
        if annotations.get("config.kubernetes.io/local-config") != "true":
            lines.append(json.dumps(item, sort_keys=True))
    return f"{len(lines)} " + hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()[:16]


if __name__ == "__main__":
    gc.disable()
    print(digest(sys.stdin.buffer.read()))
