#!/usr/bin/env python3
"""Write the small OpenAPI document that gives kustomize the same strategic merges as its own large one.

usage: merge-keys.py SWAGGER_JSON > src/app/project/kustomize/merge-keys.json

The input is the document that is built into kustomize, which is that of Kubernetes 1.21.2 (Apache-2.0).
"""

import json
import sys
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

KINDS = "x-kubernetes-group-version-kind"
STRATEGY = "x-kubernetes-patch-strategy"
MERGE_FIELDS = [STRATEGY, "x-kubernetes-patch-merge-key", "x-kubernetes-list-map-keys"]
PREFIX = "#/definitions/"


def shrink(schema: Schema, needed: set[str]) -> Schema | None:
    """Returns the part of a schema that a merge reads, or None if a merge does the same without it."""
    if "$ref" in schema:
        return {"$ref": schema["$ref"]} if schema["$ref"].removeprefix(PREFIX) in needed else None
    if schema.get("type") == "array":
        # Any other list is replaced whole, so a merge never looks at its items.
        if "merge" not in schema.get(STRATEGY, "").split(","):
            return None
        items = shrink(schema["items"], needed) or {}
        return {"type": "array", "items": items} | {key: schema[key] for key in MERGE_FIELDS if key in schema}
    small: Schema = {}
    for name, field in schema.get("properties", {}).items():
        if (kept := shrink(field, needed)) is not None:
            small.setdefault("properties", {})[name] = kept
    values = schema.get("additionalProperties")
    if isinstance(values, dict) and (kept := shrink(values, needed)) is not None:
        small["additionalProperties"] = kept
    # Where it has no schema, kustomize would take an embedded object for one of its own kind.
    is_free_form = schema.get("type", "object") == "object" and "properties" not in schema and values is None
    return small if small or is_free_form else None


def main() -> None:
    definitions: dict[str, Schema] = json.loads(Path(sys.argv[1]).read_text())["definitions"]
    needed: set[str] = set()
    while (more := {name for name, schema in definitions.items() if shrink(schema, needed) is not None}) != needed:
        needed = more

    lines = []
    for name in sorted(needed):
        small = shrink(definitions[name], needed) or {}
        if KINDS in definitions[name]:
            small[KINDS] = definitions[name][KINDS]
        lines.append(f"{json.dumps(name)}:{json.dumps(small, separators=(',', ':'), sort_keys=True)}")
    print('{"definitions":{\n' + ",\n".join(lines) + "\n}}")


if __name__ == "__main__":
    main()
